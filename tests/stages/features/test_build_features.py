import random

import numpy as np
import pytest

from atomlink import api
from atomlink.config import ModelSettings
from atomlink.datasets.staged_sequences import map_sequences, write_words
from atomlink.lake.schemas import FEATURES
from atomlink.models.registry import model_of
from atomlink.stages.features.groups import find_groups
from atomlink.text.unknown_words import subword_vectors
from releases import atom, invented_diseases, link, release_in, rows, write_release

ATOMS = [
    atom("root", "C0", "root", "SRC"),
    atom("A0", "C1", "Thing"),
    atom("A1", "C2", "Body part"),
    atom("A2", "C3", "Device"),
    atom("A3", "C4", "Unguis", code="nail", tty="SY"),
    atom("A4", "C4", "Nail plate", code="nail"),
    atom("A5", "C5", "Toe nail", code="toenail"),
    atom("A6", "C5", "Pedal unguis", code="toenail", tty="SY"),
    atom("A7", "C6", "Nail"),
    atom("B1", "C4", "Onyx", "T"),
    atom("B2", "C4", "Claw", "U"),
]
LINKS = [
    link(*ends)
    for ends in [("A0", "root"), ("A1", "A0"), ("A2", "A0"), ("A4", "A1"), ("A5", "A3"), ("A7", "A2")]
]
COLUMNS = ("name", "synonyms", "hierarchy", "hierarchy_synonyms", "group")


@pytest.fixture(scope="module")
def nails(spark, tmp_path_factory):
    lake = tmp_path_factory.mktemp("nails")
    api.ingest(write_release(lake / "input", ATOMS, LINKS), lake=lake, release="nails")
    api.features(lake=lake, settings={"features.source_groups.T": "Anatomy", "features.context_words": 5})
    words = {row["token_id"]: row["word"] for row in rows(lake, "nails", "vocabulary")}
    ids = {row["aui"]: row["atom_id"] for row in rows(lake, "nails", "atoms")}
    return lake, ids, lambda token_ids: " ".join(words[token] for token in token_ids)


@pytest.mark.parametrize(
    ("aui", "expected"),
    [
        (
            "A3",
            ("unguis", "nail plate unguis", "body part toe nail", "body part toe nail pedal", "body part"),
        ),
        ("A7", ("nail", "nail", "device", "device", "device")),
        ("A0", ("thing", "thing", "body part device", "body part device", "")),
        ("B1", ("onyx", "onyx", "", "", "anatomy")),
        ("B2", ("claw", "claw", "", "", "")),
    ],
)
def test_context_by_hand(nails, aui, expected):
    lake, ids, spell = nails
    (row,) = (row for row in rows(lake, "nails", "features") if row["atom_id"] == ids[aui])
    assert tuple(spell(row[column]) for column in COLUMNS) == expected


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ([], {"name": "unguis"}),
        (["synonyms"], {"name": "unguis", "bag": "nail plate unguis"}),
        (["hierarchy", "group"], {"name": "unguis", "bag": "body nail part toe", "group": "body part"}),
        (["hierarchy", "synonyms"], {"name": "unguis", "bag": "body nail part plate unguis"}),
        (["hierarchy_synonyms"], {"name": "unguis", "bag": "body nail part pedal toe"}),
    ],
)
def test_a_bag_takes_words_by_priority_and_sorts_them(nails, tmp_path, context, expected):
    lake, ids, spell = nails
    model = model_of(ModelSettings(context=context, subwords=False))
    write_words(release_in(lake, "nails").snapshot(FEATURES), model, tmp_path)
    staged = map_sequences(tmp_path, model.parts)
    at = ids["A3"]
    assert {
        part: spell(words[start[at] :][: length[at]]) for part, (words, start, length) in staged.items()
    } == expected


def test_vectors_from_a_file_and_from_subwords(nails, tmp_path):
    lake, _, spell = nails
    (tmp_path / "vectors.txt").write_text("2 2\nnail 1 2\npart 30 40\n")
    summary = api.vectors(lake=lake, settings={"vectors.path": tmp_path / "vectors.txt"})
    vectors = {spell([row["token_id"]]): row["vector"] for row in rows(lake, "nails", "vectors")}
    assert (summary["found"], summary["from_subwords"], summary["origin"]) == (
        2,
        len(vectors) - 2,
        "vectors.txt",
    )
    assert (vectors["nail"], vectors["part"]) == ([1, 2], [30, 40])
    assert len({tuple(vector) for vector in vectors.values()}) == len(vectors)


def test_shuffling_cuis_changes_no_feature(lake, quick, tmp_path):
    atoms, links = invented_diseases()
    cuis = random.Random(1).sample([row.partition("|")[0] for row in atoms], len(atoms))
    shuffled = [f"{cui}|{row.partition('|')[2]}" for cui, row in zip(cuis, atoms, strict=True)]
    api.ingest(write_release(tmp_path / "small", sorted(shuffled), links), lake=tmp_path / "lake")
    api.features(lake=tmp_path / "lake")
    api.vectors(lake=tmp_path / "lake", settings=quick)
    for table, key in (("features", "atom_id"), ("vocabulary", "token_id"), ("vectors", "token_id")):
        original, other = (
            sorted(rows(at, "small", table), key=lambda row: row[key]) for at in (lake, tmp_path / "lake")
        )
        assert original == other


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        # Two tops; 5 is nearer to 2, and 6 is as near to both.
        ([(3, 1), (5, 3), (5, 2), (6, 1), (6, 2)], {1: 1, 2: 2, 3: 1, 5: 2, 6: 1}),
        # An orphan's subtree does not count as a branch when the root is known.
        ([(1, -1), (2, 1), (3, 1), (9, 8)], {2: 2, 3: 3}),
        ([(1, -1), (2, 1), (1, 2)], {}),
        ([(1, 2), (2, 1)], {}),
    ],
)
def test_groups_in_tangled_hierarchies(edges, expected):
    assert dict(zip(*find_groups(*np.array(edges).T), strict=True)) == expected


def test_an_unknown_word_lands_near_its_relatives_whatever_else_is_asked():
    known, vectors = ["carcinoma", "fracture"], np.eye(2, 50, dtype=np.float32)
    (alone,) = subword_vectors(["carcinomas"], known, vectors)
    assert alone.argmax() == 0
    np.testing.assert_allclose(
        subword_vectors(["fractured", "carcinomas"], known, vectors)[1], alone, atol=1e-6
    )
