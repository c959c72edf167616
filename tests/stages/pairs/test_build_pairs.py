from collections import Counter, defaultdict

import pytest

from atomlink import api
from atomlink.stages.pairs import build_pairs
from atomlink.text.tokens import jaccard
from releases import SAMPLE, atom, rows, write_release

ADDISON = [
    "Addison disease",
    "Primary hypoadrenalism",
    "Primary adrenocortical insufficiency",
    "Addison's disease (disorder)",
]
ACIDS = ["Product containing para-aminobenzoic acid", "Product containing sulfuric acid"]


def test_yip_tables_3_and_4(spark, tmp_path):
    names = [("C0001403", name) for name in ADDISON] + list(zip(("C0000473", "C0038784"), ACIDS, strict=True))
    release = write_release(tmp_path / "yip", [atom(f"A{index}", *name) for index, name in enumerate(names)])
    api.ingest(release, lake=tmp_path / "lake", config="paper")
    summary = api.pairs(lake=tmp_path / "lake", config="paper")
    text = {row["atom_id"]: row["text"] for row in rows(tmp_path / "lake", "yip", "atoms")}
    pairs = {
        (text[row["left_id"]], text[row["right_id"]]): row for row in rows(tmp_path / "lake", "yip", "pairs")
    }
    table_3 = [(ADDISON[a], ADDISON[b]) for a, b in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]]
    assert {pair: row["label"] for pair, row in pairs.items()} == dict.fromkeys(table_3, 1) | {
        tuple(ACIDS): 0
    }
    assert pairs[tuple(ACIDS)]["jaccard"] == 0.6
    assert "only 1 negatives" in summary["notes"][0]


@pytest.fixture(scope="module")
def sample_lake(spark, tmp_path_factory):
    lake = tmp_path_factory.mktemp("sample")
    api.ingest(SAMPLE, lake=lake, config="paper")
    return lake


def test_the_sample_has_the_counts_of_an_independent_implementation(sample_lake):
    summary = api.pairs(lake=sample_lake, config="paper")
    pairs = rows(sample_lake, "sample", "pairs")
    assert (summary["positives"], summary["negatives"]) == (189_230, 16_085)
    assert Counter(row["label"] for row in pairs) == {1: 189_230, 0: 16_085}
    assert sum(row["jaccard"] == 1 for row in pairs if not row["label"]) == 170
    folds = Counter((row["left_fold"], row["right_fold"]) for row in pairs)
    assert {fold: round(count / len(pairs), 2) for fold, count in folds.items()} == {
        (k, k): 0.2 for k in range(5)
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"pairs.min_jaccard": 0.1, "pairs.ratio": 10**6, "pairs.max_pairs": 10**7},
            r"about [\d,]+ pairs.*Lower pairs.ratio",
        ),
        (
            {"pairs.ratio": 7, "pairs.max_comparisons": 1000},
            r"about [\d,]+ comparisons. Raise pairs.min_jaccard",
        ),
    ],
)
def test_requests_that_cannot_fit_are_refused(sample_lake, settings, message):
    with pytest.raises(api.InputError, match=message):
        api.pairs(lake=sample_lake, config="paper", settings=settings)


def test_a_concept_of_100_000_atoms_needs_the_cap(spark, tmp_path):
    atoms = [atom(f"A{index}", "C1", f"name {index}", "ST"[index == 7]) for index in range(100_000)]
    api.ingest(write_release(tmp_path / "huge", atoms), lake=tmp_path / "lake")
    with pytest.raises(
        api.InputError, match=r"4,999,950,000 pairs.*C1, has 100,000 atoms.*max_positives_per_concept"
    ):
        api.pairs(lake=tmp_path / "lake", config="paper")
    assert api.pairs(lake=tmp_path / "lake")["positives"] == 30


@pytest.fixture(scope="module")
def default_pairs(lake):
    atoms = {row["atom_id"]: row for row in rows(lake, "small", "atoms")}
    return [(atoms[row["left_id"]], atoms[row["right_id"]], row) for row in rows(lake, "small", "pairs")]


def test_default_pairs_are_distinct_and_rightly_labelled(default_pairs):
    assert len({(a["atom_id"], b["atom_id"]) for a, b, _ in default_pairs}) == len(default_pairs)
    for a, b, row in default_pairs:
        assert row["left_id"] < row["right_id"]
        assert row["label"] == (a["cui"] == b["cui"]) == (row["kind"] == "synonym")
        assert row["jaccard"] == jaccard(a["tokens"], b["tokens"])


def test_each_kind_of_negative_is_what_it_says(default_pairs, lake):
    parent = {row["child"]: row["parent"] for row in rows(lake, "small", "edges")}
    by_kind = defaultdict(list)
    for a, b, row in default_pairs:
        by_kind[row["kind"]].append((a, b, row))
    assert set(by_kind) == {"synonym", "neighbour", "sibling", "shared_word", "random"}
    assert all(row["jaccard"] >= 0.25 for *_, row in by_kind["neighbour"])
    assert all(row["jaccard"] > 0 for *_, row in by_kind["shared_word"])
    assert all(parent[a["source_concept"]] == parent[b["source_concept"]] for a, b, _ in by_kind["sibling"])


def test_a_concept_lies_in_one_fold_and_each_fold_has_every_ratio(default_pairs):
    folds = defaultdict(set)
    for a, b, row in default_pairs:
        folds[a["cui"]].add(row["left_fold"])
        folds[b["cui"]].add(row["right_fold"])
    assert {len(of_concept) for of_concept in folds.values()} == {1}
    counts = Counter((row["left_fold"], row["min_ratio"]) for *_, row in default_pairs)
    for fold in range(5):
        assert counts[fold, 0] == counts[fold, 1] == counts[fold, 2] == counts[fold, 3] > 0


def test_a_smaller_ratio_is_part_of_the_table_whatever_the_partitioning(own_lake, default_pairs, monkeypatch):
    monkeypatch.setattr(build_pairs, "_NEGATIVES_PER_TASK", 400)
    monkeypatch.setattr(build_pairs, "_ATOMS_PER_TASK", 400)
    api.pairs(lake=own_lake, settings={"pairs.ratio": 2})
    assert rows(own_lake, "small", "pairs") == [row for *_, row in default_pairs if row["min_ratio"] <= 2]


def test_the_cap_takes_cross_source_pairs_first(own_lake, default_pairs):
    api.pairs(lake=own_lake, settings={"pairs.max_positives_per_concept": 2, "pairs.ratio": 1})
    kept = {(row["left_id"], row["right_id"]) for row in rows(own_lake, "small", "pairs")}
    by_concept = defaultdict(list)
    for a, b, row in default_pairs:
        if row["label"]:
            by_concept[a["cui"]].append(
                (a["source"] != b["source"], (row["left_id"], row["right_id"]) in kept)
            )
    for pairs in by_concept.values():
        chosen = sorted((crosses for crosses, is_kept in pairs if is_kept), reverse=True)
        assert chosen == sorted((crosses for crosses, _ in pairs), reverse=True)[:2]
