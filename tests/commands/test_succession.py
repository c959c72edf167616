import shutil
from collections import Counter
from operator import itemgetter

import numpy as np
import pytest

from atomlink import api
from atomlink.commands.run_release import compare
from atomlink.config import load_settings
from atomlink.folds import concept_folds
from atomlink.lake.schemas import ATOMS
from atomlink.model_store import load_model
from atomlink.storage import Location
from releases import (
    atom,
    invented_diseases,
    read_tsv,
    release_in,
    rows,
    vectors_for,
    write_release,
    write_tsv,
)


@pytest.fixture(scope="module")
def line(lake, quick, tmp_path_factory):
    """`small`, and a later release with one change of each kind, run with --previous."""
    folder = tmp_path_factory.mktemp("line")
    lake, (atoms, links) = shutil.copytree(lake, folder / "lake"), invented_diseases()
    folds = {row["cui"]: row["fold"] for row in rows(lake, "small", "folds")}
    sizes = Counter(row.partition("|")[0] for row in atoms)
    (tested, *_), (merged, divided, deleted, renamed, suppressed, *_) = (
        [cui for cui in sorted(folds) if folds[cui] == fold and sizes[cui] == 3 and cui[0] == "C"]
        for fold in (0, 3)
    )
    later = [
        row.replace(f"{merged}|", f"{tested}|", 1).replace(f"{renamed}|", "Renamed|", 1) for row in atoms
    ]
    later = [row for row in later if not row.startswith(f"{deleted}|")]
    later = [row.replace("|N||", "|O||") if row.startswith(f"{suppressed}|") else row for row in later]
    at = next(index for index, row in enumerate(later) if row.startswith(f"{divided}|"))
    later[at] = later[at].replace(divided, "Part", 1)
    later += [
        atom("D1", "O1", "Disorders, organ1", "D"),
        atom("D2", "Novel", "zebra fever", "D"),
        atom("A9", "O2", "other", "A", "Ao2"),
    ]
    release = write_release(folder / "later", later, [link for link in links if "|C|C|||" not in link])
    (release / "META" / "MRCUI.RRF").write_text(f"{merged}|1|SY|||{tested}|Y|\n{deleted}|1|DEL|||||\n")
    results = api.run(
        release,
        previous="small",
        lake=lake,
        settings=quick | {"train.learning_rate": 1e-9, "train.vector_learning_rate": 1e-9, "train.epochs": 1},
    )
    return {
        "lake": lake,
        "release": release,
        "results": results,
        "tested": tested,
        "merged": merged,
        "deleted": deleted,
    }


def test_no_tested_atom_was_trained_on_before(line):
    before, after = (
        {row["aui"]: row["fold"] for row in rows(line["lake"], name, "folds")} for name in ("small", "later")
    )
    auis = {row["atom_id"]: row["aui"] for row in rows(line["lake"], "later", "atoms")}
    pairs = rows(line["lake"], "later", "pairs")
    assert all(
        after[auis[row[f"{side}_id"]]] == row[f"{side}_fold"] for row in pairs for side in ("left", "right")
    )
    assert Counter((before[aui], after[aui]) for aui in before if before[aui] != after[aui]) == {(0, 3): 3}


def test_the_warm_start_begins_where_the_old_model_ended(line):
    old, new = (
        load_model(Location.of(line["lake"] / name / "models/cnn-lstm")) for name in ("small", "later")
    )
    for name, weight in old.encoder().weights.items():
        np.testing.assert_allclose(new.weights[name], weight, atol=1e-6, err_msg=name)
    assert line["results"]["previous"]["evaluate"]["pairs"] == line["results"]["evaluate"]["pairs"]


def test_the_diff_and_the_insertion_test(line, capfd):
    diff = api.diff("small", "later", lake=line["lake"])
    assert diff == line["results"]["previous"]["diff"]
    assert diff["atoms"] == {"added": 3, "removed": 6, "moved": 7}
    assert diff["concepts"] == {"new": 3, "merged": 2, "split": 1, "retired": 1, "filtered_out": 1}
    assert "C has lost its hierarchy" in capfd.readouterr().err
    test = line["results"]["previous"]["insertion"]
    assert (test["known_codes"], test["new_codes"]) == (1, 2)
    assert test["accuracy"] == {"matcher": 1, "always_new": 0.5, "exact_match": 0.5, "rules": 1}


def test_the_same_run_again_writes_nothing_and_a_new_ratio_keeps_the_line(line, quick, tmp_path):
    lake = shutil.copytree(line["lake"], tmp_path / "lake")
    settings = quick | {"train.learning_rate": 1e-9, "train.vector_learning_rate": 1e-9, "train.epochs": 1}
    written = {path: path.stat().st_mtime_ns for path in line["lake"].rglob("*") if path.is_file()}
    again = api.run(line["release"], previous="small", lake=line["lake"], settings=settings)
    assert again["evaluate"] == line["results"]["evaluate"]
    assert {path: path.stat().st_mtime_ns for path in line["lake"].rglob("*") if path.is_file()} == written
    changed = api.run(line["release"], lake=lake, settings=settings | {"pairs.ratio": 1})
    assert [name for name, result in changed.items() if result.get("skipped") is False] == [
        "pairs",
        "train",
        "report",
    ]
    assert changed["pairs"]["heritage"] == again["pairs"]["heritage"]

    assert api.train(lake=lake, release="later", settings=settings)["skipped"]
    assert api.releases(lake=lake)["releases"]["later"]["previous"] == "small"

    shutil.rmtree(lake / "small")
    with pytest.raises(api.InputError, match="went on from release small, which is gone"):
        api.run(line["release"], lake=lake, settings=settings)


def test_both_models_are_compared_on_the_pairs_of_the_new_one(line, quick, tmp_path):
    lake = shutil.copytree(line["lake"], tmp_path / "lake")
    api.pairs(lake=lake, release="later", settings={"pairs.ratio": 1})
    old, new, model = release_in(lake), release_in(lake, "later"), Location.of(lake / "later/models/cnn-lstm")
    figures = compare(old, new, model, 1, load_settings(overrides=quick))["evaluate"]
    assert (figures["pairs"], figures["may_have_seen_test_concepts"]) == (
        line["results"]["evaluate"]["pairs"],
        False,
    )


def test_the_same_names_under_new_auis_cannot_inherit(own_lake, quick, tmp_path):
    atoms = [row.replace("|Y|", "|Y|new-") for row in invented_diseases()[0]]
    with pytest.raises(api.InputError, match="only 0 of"):
        api.run(write_release(tmp_path / "other", atoms), previous="small", lake=own_lake, settings=quick)


def test_other_model_settings_are_refused_with_the_options_to_add(line, quick):
    other = quick | {"model.context": "group", "model.word_sum": False}
    options = "--set model.context=synonyms,hierarchy,group --set model.word_sum=true$"
    with pytest.raises(api.InputError, match=options):
        api.run(line["release"], previous="small", lake=line["lake"], settings=other)


def test_an_experiment_with_folds_by_pair_does_not_make_a_matcher_forget_its_line(line, tmp_path):
    lake = shutil.copytree(line["lake"], tmp_path / "lake")
    api.pairs(lake=lake, release="later", settings={"pairs.folds_by": "pair", "pairs.ratio": 1})
    later, atoms = release_in(lake, "later"), sorted(rows(lake, "later", "atoms"), key=itemgetter("atom_id"))
    folds = concept_folds(later, later.snapshot(ATOMS), 0)
    assert dict(zip(dict.fromkeys(row["cui"] for row in atoms), folds, strict=True))[line["tested"]] == 3


def test_a_matcher_that_goes_on_from_another_is_fair_only_within_its_line(line, quick, tmp_path):
    lake, settings = shutil.copytree(line["lake"], tmp_path / "lake"), quick | {"train.epochs": 1}
    api.train(
        model="matcher", lake=lake, release="small", out=tmp_path / "other", settings=settings | {"seed": 1}
    )
    doubts = []
    for start in (lake / "small/models/matcher", tmp_path / "other"):
        api.train(lake=lake, release="later", from_model=start, out=tmp_path / "heir", settings=settings)
        doubts.append(
            api.evaluate(tmp_path / "heir", lake=lake, release="later", settings=quick)[
                "may_have_seen_test_concepts"
            ]
        )
    assert doubts == [False, True]


def test_under_folds_by_pair_a_model_has_seen_the_tested_concepts(own_lake, quick, tmp_path):
    api.pairs(lake=own_lake, settings={"pairs.folds_by": "pair", "pairs.ratio": 1})
    api.train(lake=own_lake, out=tmp_path / "m", settings=quick | {"train.epochs": 1})
    figures = api.evaluate(tmp_path / "m", lake=own_lake, settings=quick)
    assert (figures["may_have_seen_test_concepts"], figures["retrieval"]) == (True, None)


def test_the_heir_of_a_model_without_subwords_starts_cold_or_keeps_its_words(
    line, word_model_dir, quick, tmp_path, capfd
):
    lake, settings = shutil.copytree(line["lake"], tmp_path / "lake"), quick | {"train.epochs": 1}
    shutil.rmtree(lake / "small/models/cnn-lstm")
    home = shutil.copytree(word_model_dir, lake / "small/models/cnn-lstm")

    def heir(chosen):
        return load_model(
            Location.of(api.train(lake=lake, release="later", settings=settings | chosen)["path"])
        )

    assert not heir({}).card.started_from
    assert "add --set model.subwords=false" in capfd.readouterr().err
    old, new = (
        load_model(Location.of(home)),
        heir({"model.subwords": False, "train.vector_learning_rate": 1e-9}),
    )
    assert "zebra" in set(new.words) - set(old.words)
    assert vectors_for(new, ["organ7"]) == pytest.approx(vectors_for(old, ["organ7"]), abs=1e-6)


def test_verdicts_follow_merges(line, quick, tmp_path):
    terms = write_tsv(tmp_path / "terms.tsv", ("code", "term"), ("1", "anything"))
    options = {"out": tmp_path / "out", "lake": line["lake"], "release": "later", "settings": quick}
    options["model_dir"] = line["lake"] / "small/models/matcher"
    api.insert(
        terms, reviewed=write_tsv(tmp_path / "r.tsv", ("code", "concept"), ("1", line["merged"])), **options
    )
    assert read_tsv(tmp_path / "out" / "decisions.tsv")[0]["concept"] == line["tested"]
    rejections = (("1", cui, "reject") for cui in (line["tested"], line["deleted"]))
    both = write_tsv(
        tmp_path / "r.tsv", ("code", "concept", "verdict"), ("1", line["merged"], "accept"), *rejections
    )
    assert api.insert(terms, reviewed=both, **options)["reviewed"] == 1
    retired = write_tsv(tmp_path / "r.tsv", ("code", "concept"), ("1", line["deleted"]))
    api.insert(terms, reviewed=retired, **options | {"out": tmp_path / "other"})
    (row,) = read_tsv(tmp_path / "other/review.tsv")
    assert f"{line['deleted']}, which this release no longer has" in row["reason"]
