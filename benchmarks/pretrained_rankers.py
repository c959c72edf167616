"""What a pretrained sentence encoder or cross-encoder would add to the ranker, on each task's examples.

Each scores the ranker's ten best candidates. Its weight beside the ranker's logit is the best one for these
very terms, so its gain is an upper bound. No test term is read. The last line printed is JSON.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from atomlink import api
from atomlink.config import ModelSettings
from atomlink.datasets.pretrained import encode
from atomlink.matching.tasks.link.scope import Wanted
from atomlink.numeric.arrays import ranks_by
from harness import Results, hardware, parser, rows_of
from learn_ranker import weights_without
from link import DOMAINS

ENCODER = ModelSettings(pretrained="sentence-transformers/all-MiniLM-L6-v2", pooling="mean")
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MOST_TERMS, CANDIDATES = 500, 10


def cosines(terms: list[str], names: list[str]) -> np.ndarray:
    texts, places = np.unique(terms + names, return_inverse=True)
    vectors = encode(texts.tolist(), ENCODER).astype(np.float32)[places]
    return (vectors[: len(terms)] * vectors[len(terms) :]).sum(1)


@torch.inference_mode()
def cross_scores(terms: list[str], names: list[str]) -> np.ndarray:
    tokenizer, model = (
        kind.from_pretrained(CROSS_ENCODER) for kind in (AutoTokenizer, AutoModelForSequenceClassification)
    )
    batches = (
        tokenizer(
            terms[at : at + 50], names[at : at + 50], padding=True, truncation=True, return_tensors="pt"
        )
        for at in range(0, len(terms), 50)
    )
    return np.concatenate([model(**batch).logits[:, 0].numpy() for batch in batches])


def gains(task: str, data: Path, work: Path) -> dict[str, float]:
    examples = {row["term"]: row["code"] for row in rows_of(data / "linking" / task / "examples.tsv.gz")}
    terms = list(examples)[:: 1 + len(examples) // MOST_TERMS]
    settings = weights_without([DOMAINS[task]], data, work)
    linker = api.load_linker(
        vocabulary=data / "linking" / task / "dictionary.tsv.gz", settings=settings
    )._stored.linker
    choices, codes = linker.rank(terms, linker.scope(Wanted())), linker.dictionary.codes
    choices = choices.take(np.flatnonzero(ranks_by(choices.term, choices.logit) < CANDIDATES))
    asked = [terms[row] for row in choices.term]
    is_right = np.array(codes.code.take(codes.offsets[choices.concept]).to_pylist()) == [
        examples[own] for own in asked
    ]

    def right(logits: np.ndarray) -> float:
        return round(is_right[ranks_by(choices.term, logits) == 0].sum() / len(terms), 3)

    figures = {"ranker": right(choices.logit)}
    for name, score in (("with_encoder", cosines), ("with_cross_encoder", cross_scores)):
        scores = score(asked, choices.name.to_pylist())
        figures[name] = max(
            right(choices.logit + weight * scores / scores.std()) for weight in (0.25, 0.5, 1, 2, 4)
        )
    return figures


def main() -> None:
    given = parser(__doc__).parse_args()
    results = Results(given.work, "pretrained_rankers")
    for task in DOMAINS:
        results.measure(task, partial(gains, task, given.data, results.work))
    print(json.dumps({"hardware": hardware(), **results.values}))


if __name__ == "__main__":
    main()
