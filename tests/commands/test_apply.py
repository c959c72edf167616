"""The editors' loop: insert, apply, export, and on to the next release."""

import csv
import os
import pty
import shutil
import signal
import subprocess
import time
from collections import defaultdict

import pandas as pd
import pytest

from atomlink import api
from releases import command, invented_diseases, read_tsv, rows, spelt, write_release, write_tsv

TABLES = ("atoms", "edges", "tops", "retired")


def concepts(lake, release):
    found = defaultdict(set)
    for row in rows(lake, release, "atoms"):
        found[row["cui"]].add((row["source_concept"], row["text"]))
    return set(map(frozenset, found.values()))


def contents(lake, release, table):
    return sorted(map(str, rows(lake, release, table)))


@pytest.fixture(scope="module")
def loop(matcher_lake, quick, tmp_path_factory):
    """Source C is taken out of `small`, inserted again, reviewed with the true answers, and applied."""
    folder = tmp_path_factory.mktemp("loop")
    lake = shutil.copytree(matcher_lake, folder / "lake")
    atoms, links = invented_diseases()
    api.ingest(
        write_release(
            folder / "old",
            [spelt(row) for row in atoms if "|C|PT|" not in row and "|C|SY|" not in row],
            links,
        ),
        lake=lake,
    )
    known = {row["cui"] for row in rows(lake, "old", "atoms")}
    parents = {row["child"]: row["parent"][2:] for row in rows(lake, "small", "edges")}
    own = [row for row in rows(lake, "small", "atoms") if row["source"] == "C"]
    terms = [
        {"source": "C", "code": a["code"], "term": a["text"], "parents": parents.get(a["source_concept"])}
        for a in own
    ]
    answers = {(a["code"], a["cui"] if a["cui"] in known else "NEW") for a in own}
    verdicts = write_tsv(folder / "verdicts.tsv", ("code", "concept"), *answers)
    options = {"lake": lake, "settings": quick, "model_dir": lake / "small/models/matcher"}
    api.insert(terms, out=folder / "inserted", release="old", reviewed=verdicts, **options)
    return folder, terms, options, api.apply(folder / "inserted", name="new", lake=lake)


def test_true_answers_rebuild_the_whole_release(loop):
    lake, summary = loop[0] / "lake", loop[3]
    assert concepts(lake, "new") == concepts(lake, "small")
    assert contents(lake, "new", "edges") == contents(lake, "small", "edges")
    old, new = ({row["aui"]: row["cui"] for row in rows(lake, name, "atoms")} for name in ("old", "new"))
    assert old.items() <= new.items()
    changes = api.diff("old", "new", lake=lake)["atoms"]
    assert (changes["added"], changes["removed"], summary["undecided"]) == (len(new) - len(old), 0, 0)


def test_an_applied_vocabulary_does_not_rename_a_concept(loop, tmp_path):
    lake, options = shutil.copytree(loop[0] / "lake", tmp_path / "lake"), loop[2] | {"out": tmp_path / "out"}
    terms = [{"source": "0", "code": "1", "term": "The wheezes"}]
    options |= {"lake": lake, "reviewed": write_tsv(tmp_path / "r.tsv", ("code", "concept"), (1, "O1"))}
    names = []
    for release, applied in (("old", "ours"), ("ours", "again")):
        api.insert(terms, release=release, **options | {"out": tmp_path / applied})
        names.append(read_tsv(tmp_path / applied / "decisions.tsv")[0]["concept_name"])
        if release == "old":
            api.apply(tmp_path / applied, name=applied, lake=lake)
    assert names == [spelt("organ1 disorder")] * 2


def test_a_run_goes_on_from_the_applied_atoms(loop, quick):
    plan = api.run(lake=loop[0] / "lake", release="new", dry_run=True, settings=quick)
    assert [step["stage"] for step in plan["steps"] if not step["runs"]] == ["ingest"]


def test_export_and_ingest_give_the_same_tables(loop, tmp_path):
    lake = loop[0] / "lake"
    written = api.export(out=tmp_path / "again", lake=lake, release="new")["rows"]
    api.ingest(tmp_path / "again", lake=tmp_path / "lake")
    assert [contents(tmp_path / "lake", "again", own) for own in TABLES] == [
        contents(lake, "new", own) for own in TABLES
    ]

    def read(name):
        return pd.read_csv(
            tmp_path / "again/META" / name, sep="|", header=None, dtype=str, quoting=csv.QUOTE_NONE
        )

    for name, _, _, columns, count, size, _ in read("MRFILES.RRF").itertuples(index=False):
        assert int(count) == written[name[:-4]]
        assert not int(count) or read(name).shape == (int(count), int(columns) + 1)
        assert (tmp_path / "again/META" / name).stat().st_size == int(size)
    names = read("MRCONSO.RRF")
    assert set(read("MRSTY.RRF")[0]) == set(names[0])
    assert set(names[names[6] == "Y"].value_counts([0, 14])) == {1}
    assert len(names[names[6] == "Y"]) == len(names.drop_duplicates([0, 14]))
    assert (tmp_path / "again/META/MRDEF.RRF").is_file()
    with pytest.raises(api.InputError, match="did not write"):
        api.export(out=loop[0] / "old", lake=lake, release="new")


def test_undecided_rows_are_left_out_and_their_children_keep_an_ancestor(loop, tmp_path):
    folder, _, options, _ = loop
    lake = shutil.copytree(folder / "lake", tmp_path / "lake")
    terms = [
        ("1", "zebra fever", ""),
        ("2", "annual check-up", "1"),
        ("3", "okapi cough", "2"),
        ("4", "misc", ""),
    ]
    verdicts = [("1", "NEW", "accept"), ("2", "NEW", "reject"), ("3", "NEW", "accept"), ("4", "", "ignore")]
    options = options | {
        "lake": lake,
        "reviewed": write_tsv(tmp_path / "v.tsv", ("code", "concept", "verdict"), *verdicts),
    }
    sheet = write_tsv(tmp_path / "terms.tsv", ("code", "term", "parents"), *terms)
    api.insert(sheet, out=tmp_path / "out", release="old", **options)
    assert [(row["concept"], row["status"]) for row in read_tsv(tmp_path / "out/decisions.tsv")][1::2] == [
        ("", "review"),
        ("", "ignored"),
    ]
    assert "check-up" not in (tmp_path / "out/mappings.sssom.tsv").read_text()
    summary = api.apply(tmp_path / "out", name="mine", lake=lake)
    assert [summary[key] for key in ("added_concepts", "undecided", "ignored")] == [2, 1, 1]
    assert {"source": "LOCAL", "child": "LOCAL|3", "parent": "LOCAL|1"} in rows(lake, "mine", "edges")
    api.insert(
        [("zebra fever", "1"), ("other thing", "3")],
        out=tmp_path / "again",
        release="mine",
        **options | {"reviewed": ()},
    )
    assert ["already" in row["reason"] for row in read_tsv(tmp_path / "again/decisions.tsv")] == [True, False]
    accepted = write_tsv(tmp_path / "v.tsv", ("code", "concept"), ("3", "NEW"))
    api.insert(
        [("other thing", "3")], out=tmp_path / "clash", release="mine", **options | {"reviewed": accepted}
    )
    with pytest.raises(api.InputError, match="has the code 3 of LOCAL"):
        api.apply(tmp_path / "clash", name="both", lake=lake)


def test_only_what_the_next_release_changes_needs_review(loop, tmp_path):
    folder, terms, options, _ = loop
    before = {row["code"]: row for row in read_tsv(folder / "inserted/decisions.tsv")}
    gone, arrived = (next(row for row in before.values() if row["concept"][0] == own) for own in "CN")
    atoms = [
        row
        for row in (folder / "old/META/MRCONSO.RRF").read_text().splitlines()
        if not row.startswith(f"{gone['concept']}|")
    ]
    atoms.append(f"C9999|ENG|P|L1|PF|S1|Y|A9||9||A|PT|9|{arrived['term']}|0|N||")
    api.ingest(write_release(tmp_path / "next", atoms), lake=tmp_path / "lake")
    api.insert(
        terms, out=tmp_path / "out", previous=folder / "inserted", **options | {"lake": tmp_path / "lake"}
    )
    reasons = {row["code"]: row["reason"] for row in read_tsv(tmp_path / "out/review.tsv")}
    assert reasons == {
        gone["code"]: f"it was {gone['concept']}, which this release no longer has",
        arrived["code"]: "it was NEW, but this release offers C9999",
    }


def test_a_refused_or_killed_apply_leaves_the_lake_as_it_was(loop, tmp_path):
    inserted, lake = loop[0] / "inserted", shutil.copytree(loop[0] / "lake", tmp_path / "lake")
    before = api.releases(lake=lake)
    with pytest.raises(api.InputError, match="already has a release new"):
        api.apply(inserted, name="new", lake=lake)
    with pytest.raises(api.InputError, match="made against other atoms"):
        api.apply(inserted, name="next", lake=lake, release="small")
    with subprocess.Popen(
        command("apply", inserted, "--as", "next", "--lake", lake), start_new_session=True
    ) as process:
        while not list(lake.glob(".applying-*/edges/_delta_log/*.json")):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    assert api.releases(lake=lake) == before
    assert not (lake / "next").exists()


def test_a_release_remembers_its_settings_and_a_dry_run_names_what_differs(own_lake, small_release, quick):
    before = sorted(own_lake.rglob("*"))
    assert api.pairs(lake=own_lake, config="release")["skipped"]
    assert not any(
        step["runs"]
        for step in api.run(small_release, lake=own_lake, config="release", dry_run=True)["steps"]
    )
    steps = {
        step["stage"]: step["reasons"]
        for step in api.run(small_release, lake=own_lake, dry_run=True)["steps"]
    }
    assert (steps["ingest"], steps["pairs"], steps["train"]) == (
        [],
        ["pairs.ratio was 3 and is now 6"],
        ["pairs runs first"],
    )
    assert sorted(own_lake.rglob("*")) == before


def test_at_a_terminal_a_rebuild_is_asked_for(own_lake):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    assert subprocess.run(command("pairs", "--lake", own_lake), stdin=theirs, stderr=theirs).returncode == 2
    shown = os.read(ours, 10_000).decode()
    assert all(
        part in shown for part in ("pairs.ratio was 3", "--config release", "Go on?", "stays as it is")
    )
