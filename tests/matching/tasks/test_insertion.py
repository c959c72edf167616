import resource

import numpy as np
import pytest

from atomlink import api
from atomlink.matching.features.lexicon import PAIR, entry
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.ranker import Proposals
from atomlink.matching.tasks.insertion import _taken
from atomlink.model_store import load_model, read_card
from atomlink.models.subword.words import TABLE
from atomlink.storage import Location
from atomlink.text.names import Names
from releases import atom, read_tsv, rows, spelt, validate_sssom, write_release, write_tsv

HEADER = "source", "code", "term", "parents"


@pytest.fixture(scope="module")
def truth(lake):
    """Codes for some of the release's concepts, each under the other words for its organ and condition."""
    names = {row["cui"]: row["text"] for row in rows(lake, "small", "atoms") if row["cui"].startswith("C")}
    twins = {"organ": "viscus", "viscus": "organ", "illness": "malady", "malady": "illness"}

    def reworded(text):
        return " ".join(
            twins.get(stem := word.rstrip("0123456789"), stem) + word.removeprefix(stem)
            for word in text.split()
        )

    known = {f"{at:03}": (spelt(reworded(names[cui])), cui) for at, cui in enumerate(sorted(names)[:100])}
    return known | {f"n{at}": (spelt(f"organ{at} illness{at + 40}"), "NEW") for at in range(20)}


@pytest.fixture
def insert(matcher_lake, quick, truth, tmp_path):
    def run(*lines, **options):
        lines = [[spelt(cell) for cell in line] for line in lines]
        terms = write_tsv(
            tmp_path / "terms.tsv",
            HEADER,
            *(lines or (("D", code, text, "") for code, (text, _) in truth.items())),
        )
        summary = api.insert(
            terms, **{"out": tmp_path / "out", "lake": matcher_lake, "settings": quick} | options
        )
        return summary, {row["code"]: row for row in read_tsv(tmp_path / "out" / "decisions.tsv")}

    return run


def test_reworded_terms_find_their_concepts_and_others_are_new(insert, truth, tmp_path):
    summary, decisions = insert(precision=0.8)
    assert sum(decisions[code]["concept"] == cui for code, (_, cui) in truth.items()) >= 0.85 * len(truth)
    assert all(
        row["reason"] and bool(row["new_concept"]) == (row["concept"] == "NEW") for row in decisions.values()
    )
    assert len(validate_sssom(tmp_path / "out" / "mappings.sssom.tsv")) == summary["accepted"]
    best = {
        row["code"]: row["concept"]
        for row in read_tsv(tmp_path / "out" / "candidates.tsv")
        if row["rank"] == "1"
    }
    assert all(row["concept"] in ("NEW", best[code]) for code, row in decisions.items())
    strict, _ = insert(precision=0.9999)
    assert strict["accepted"] < summary["accepted"]
    assert (
        len(read_tsv(tmp_path / "out" / "review.tsv"))
        == strict["to_review"]
        == len(truth) - strict["accepted"]
    )


def test_known_codes_keep_their_concept_and_new_ones_are_grouped_across_sources(insert):
    lines = [
        ("A", "Ao3", "organ3 disorder", ""),
        ("A", "Ao4", "anything", ""),
        ("D", "1", "=1+1 zebra fever", ""),
        ("E", "2", "Zebra fevers, 1 1", ""),
        ("D", "3", "(*)", ""),
    ]
    _, decisions = insert(*lines)
    assert (decisions["Ao3"]["concept"], decisions["Ao3"]["status"]) == ("O3", "accepted")
    assert (decisions["Ao4"]["concept"], decisions["Ao4"]["status"]) == ("O4", "review")
    assert decisions["1"]["new_concept"] == decisions["2"]["new_concept"] != decisions["3"]["new_concept"]
    assert decisions["1"]["term"] == "'=1+1 zebra fever"


def test_reviewed_decisions_win_and_are_never_overwritten(insert, tmp_path):
    lines = [("D", str(at), f"organ{at} disorder", "") for at in range(4)]
    _, before = insert(*lines, precision=1)
    assert [row["concept"] for row in before.values()] == ["O0", "O1", "O2", "O3"]
    sheet = read_tsv(tmp_path / "out" / "review.tsv")
    sheet[0]["verdict"], sheet[1]["concept"], sheet[2]["verdict"] = "Reject", "new", "accept"
    review = write_tsv(tmp_path / "out" / "review.tsv", sheet[0], *(row.values() for row in sheet))
    with pytest.raises(api.InputError, match="would overwrite"):
        insert(*lines)
    _, after = insert(*lines, reviewed=review)
    assert after["0"]["concept"] != "O0"
    assert [(after[code]["concept"], after[code]["status"] == "reviewed") for code in "123"] == [
        ("NEW", True),
        ("O2", True),
        ("O3", False),
    ]
    mappings = validate_sssom(tmp_path / "out" / "mappings.sssom.tsv")
    assert list(mappings[mappings["predicate_modifier"] == "Not"]["object_id"]) == ["CUI:O0"]
    for kept in ("reviewed.tsv", "mappings.sssom.tsv"):
        again = insert(*lines, reviewed=tmp_path / "out" / kept)[1]
        assert [row["concept"] for row in again.values()] == [row["concept"] for row in after.values()]


def test_an_edited_table_of_decisions_is_not_overwritten(insert, tmp_path):
    line, decisions = ("D", "1", "organ1 disorder", ""), tmp_path / "out" / "decisions.tsv"
    insert(line)
    decisions.write_text(decisions.read_text("utf-8").replace("\tO1\t", "\tO2\t"), "utf-8")
    with pytest.raises(api.InputError, match=r"decisions\.tsv holds verdicts"):
        insert(line)
    assert insert(line, reviewed=decisions)[1]["1"]["concept"] == "O2"


def test_a_known_code_settles_a_term_only_if_it_has_one_concept(spark, matcher_lake, insert, tmp_path):
    atoms = [
        atom("A1", "C1", "gout", "M", "D1", scui="M1"),
        atom("A2", "C2", "fever", "M", "D2", scui="M2"),
        atom("A3", "C3", "hay fever", "M", "D2", scui="M3"),
    ]
    api.ingest(write_release(tmp_path / "mesh", atoms), lake=tmp_path / "lake")
    lines = ("M", "D1", "anything", ""), ("M", "D2", "hay fever", ""), ("M", "M2", "other", "")
    _, decisions = insert(*lines, lake=tmp_path / "lake", model_dir=matcher_lake / "small/models/matcher")
    assert [(row["concept"], "already" in row["reason"]) for row in decisions.values()] == [
        ("C1", True),
        ("C3", False),
        ("C2", True),
    ]


def test_verdicts_find_their_rows_after_a_spreadsheet_has_changed_the_codes(insert, tmp_path):
    lines = [("D", code, f"organ{at} disorder", "") for at, code in enumerate(("250", "250.00", "007"))]
    header = "code", "term", "concept"
    damaged = [("250", spelt("organ1 disorder"), "O7"), ("7", spelt("organ2 disorder"), "O8")]
    decisions = insert(*lines, reviewed=write_tsv(tmp_path / "r.tsv", header, *damaged))[1]
    assert [row["concept"] for row in decisions.values()] == ["O0", "O7", "O8"]
    with pytest.raises(api.InputError, match=r"may be 250 or 250\.00, as a spreadsheet"):
        insert(
            *lines,
            reviewed=write_tsv(tmp_path / "r.tsv", header, ("250", "edited", "O7")),
            out=tmp_path / "o",
        )


def test_no_accepted_row_changes_in_silence(insert, truth, tmp_path):
    before = insert(precision=0.8)[1]
    sure = [
        row["concept"] for row in before.values() if row["status"] == "accepted" and row["concept"] != "NEW"
    ]
    verdicts = write_tsv(tmp_path / "r.tsv", ("code", "concept"), *((f"n{at}", sure[at]) for at in range(20)))
    for code, row in insert(precision=0.8, reviewed=verdicts)[1].items():
        if before[code]["status"] == "accepted" and row["status"] != "reviewed":
            assert row["status"] == ("accepted" if row["concept"] == before[code]["concept"] else "review")


def test_a_new_row_learns_which_row_has_taken_its_concept():
    query, concept, logit = np.array([0, 0, 1, 2]), np.array([7, 8, 7, 7]), np.array([3.0, 1, 5, -2])
    assert list(_taken(Proposals(query, concept, logit, logit, query, concept), np.array([-1, 7, -1]))) == [
        (0, 7, 1)
    ]


def test_a_rejection_takes_back_an_earlier_acceptance(insert, tmp_path):
    for verdict in ("accept", "reject"):
        file = write_tsv(tmp_path / "r.tsv", ("code", "concept", "verdict"), ("1", "O1", verdict))
        found = insert(("D", "1", "organ1 disorder", ""), reviewed=file)[1]["1"]["concept"]
        assert (found == "O1") == (verdict == "accept")


def test_one_new_name_from_many_sources_is_one_concept(insert):
    assert insert(*((f"S{at}", str(at), "zebra fever", "") for at in range(300)))[0]["new_concepts"] == 1


def test_a_full_disk_leaves_the_earlier_outputs_and_names_the_file(insert, tmp_path):
    insert(("D", "1", "organ1 disorder", ""))
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))  # Only the page is larger.
    try:
        with pytest.raises(OSError, match=r"report\.html"):
            insert(("D", "2", "organ2 disorder", ""))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_bad_input_leaves_earlier_outputs(insert, matcher_lake, tmp_path):
    line = "D", "1", "organ1 disorder", ""
    insert(line)
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    for verdict, message in (
        (("1", "C404404"), "line 2: the concept C404404 is not"),
        (("9", "O1"), "line 2: the terms have no code 9"),
    ):
        with pytest.raises(api.InputError, match=message):
            insert(line, reviewed=write_tsv(tmp_path / "r.tsv", ("code", "concept"), verdict))
    with pytest.raises(api.InputError, match="has no terms"):
        api.insert(write_tsv(tmp_path / "empty.tsv"), out=tmp_path / "out", lake=matcher_lake)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_incompatible_groups_do_not_match(insert, quick):
    groups = {"features.source_groups": dict.fromkeys("ABC", "disorders") | {"D": "genes"}}
    assert insert(("D", "1", "organ1 disorder", ""), settings=quick | groups)[1]["1"]["concept"] == "NEW"


def test_a_siamese_model_can_score_the_candidates(insert, lake, matcher_lake, quick, tmp_path):
    model = api.train(model="lstm", lake=lake, out=tmp_path / "m", settings=quick | {"train.epochs": 1})[
        "path"
    ]
    summary, decisions = insert(
        ("D", "1", "organ1 disorder", ""), model_dir=model, settings=quick | {"matcher.candidates": 60}
    )

    assert (decisions["1"]["concept"], decisions["1"]["confidence"], summary["to_review"]) == (
        "O1",
        "1.0000",
        1,
    )
    candidates = [row for row in read_tsv(tmp_path / "out" / "candidates.tsv") if row["concept"][0] == "O"]
    pairs = write_tsv(
        tmp_path / "p.tsv", *((spelt("organ1 disorder"), row["concept_name"]) for row in candidates)
    )
    scores, threshold = (
        [score for *_, score in api.score(model, pairs)],
        read_card(Location.of(model)).threshold,
    )
    assert len(set(scores)) > 2
    expected = np.interp(scores, [0, threshold, 1], [0, 0.5, 1])
    assert [float(row["confidence"]) for row in candidates] == pytest.approx(expected, abs=1e-3)


def test_the_matcher_is_evaluated_on_unseen_concepts(matcher_lake, quick, capfd):
    figures = api.evaluate(matcher_lake / "small" / "models" / "matcher", settings=quick)
    assert figures["average_precision"] > 0.2 + max(
        own["average_precision"] for own in figures["baselines"].values()
    )
    # Atoms of one source concept have all their names in common, and in this release one CUI.
    units = {row["atom_id"]: row["source_concept"] for row in rows(matcher_lake, "small", "atoms")}
    tested = [row for row in rows(matcher_lake, "small", "pairs") if row["left_fold"] == 0]
    within = sum(units[row["left_id"]] == units[row["right_id"]] for row in tested)
    own = figures["slices"]["same_source_concept"]
    assert (figures["pairs"], own["tp"], own["fn"]) == (len(tested), within, 0)
    assert "may have seen" not in capfd.readouterr().err


def test_only_the_training_folds_teach_the_lexicon_and_the_encoder(matcher_lake):
    lexicon = load_matcher(Location.of(matcher_lake / "small/models/matcher")).word_model.lexicon
    folds = {row["cui"]: row["fold"] for row in rows(matcher_lake, "small", "folds")}
    names = {}
    for row in rows(matcher_lake, "small", "atoms"):
        names.setdefault(row["cui"], []).append(row["text"])
    keys = {cui: np.unique(Names.of(own).keys) for cui, own in names.items()}
    taught = {
        folds[cui]
        for cui, own in keys.items()
        if len(own) > 1 and entry(PAIR, own[0], own[1]) in lexicon.keys
    }
    assert taught == {2, 3, 4}


def test_the_matcher_takes_the_releases_encoder_and_follows_it(own_lake, quick, tmp_path, capfd):
    terms, models = (
        write_tsv(tmp_path / "t.tsv", ("code", "term"), ("1", "organ1 disorder")),
        own_lake / "small/models",
    )

    def tables():
        api.insert(terms, out=tmp_path / "out", lake=own_lake, settings=quick)
        return [
            load_model(Location.of(models / name)).weights[TABLE].astype("float16")
            for name in ("cnn-lstm", "matcher")
        ]

    before = tables()
    assert "epoch" not in capfd.readouterr().err
    api.train(lake=own_lake, settings=quick | {"train.epochs": 1})
    after = tables()
    assert np.array_equal(*before)
    assert np.array_equal(*after)
    assert not np.array_equal(before[0], after[0])
    capfd.readouterr()
    tables()
    assert "trained" not in capfd.readouterr().err
