import random

import faiss
import numpy as np

from atomlink.datasets import name_index
from atomlink.text.names import Names
from releases import untrained_encoder


def test_the_compressed_index_finds_what_brute_force_does_among_the_allowed(monkeypatch):
    monkeypatch.setattr(name_index, "_EXACT_UP_TO", 100)
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfghklmnprtz", k=7)) for _ in range(300)]
    texts = [" ".join(rng.sample(words, 3)) for _ in range(3000)]
    names, allowed = Names.of(texts), np.arange(len(texts)) % 2 == 0
    table = untrained_encoder(names)
    queries = table.name_vectors(Names.of([text[:-1] for text in texts[:400:2]]))

    index = faiss.deserialize_index(faiss.serialize_index(name_index.index_names(names, table)))
    rows, _ = name_index.nearest(index, queries, allowed, 5)

    exact = np.where(allowed, queries @ table.name_vectors(names).T, -1).argmax(1)
    assert isinstance(index, faiss.IndexIVFPQFastScan)
    assert allowed[rows].all()
    assert (rows[:, 0] == exact).mean() >= 0.95
