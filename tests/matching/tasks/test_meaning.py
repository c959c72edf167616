"""The matcher of the built-in sample, on names whose meaning lies in their order, marks or spelling."""

from collections import defaultdict

import pytest

from atomlink import api
from atomlink.model_store import read_card
from atomlink.storage import Location
from atomlink.text.stems import stems
from meanings import APART, LOOK_ALIKES, OTHER_SPELLINGS, SAME_KEY
from releases import atom, read_tsv, rows, validate_sssom, write_release, write_tsv


def inserted(terms, lake, model, folder):
    file = write_tsv(folder / "terms.tsv", ("code", "term"), *enumerate(terms))
    api.insert(
        file,
        out=folder / "out",
        lake=lake,
        model_dir=model,
        precision=0.9,
        settings={"workers.cache_dir": folder},
    )
    return sorted(read_tsv(folder / "out" / "decisions.tsv"), key=lambda row: int(row["code"]))


def test_insert_keeps_meanings_apart_and_finds_other_spellings(sample, tmp_path):
    # Without those that would offer another pair's name a true match.
    twins = ("lorazepam 0.5", "chronic anemia", "20 mg")
    pairs = [pair for pair in APART + SAME_KEY + OTHER_SPELLINGS if not pair[1].startswith(twins)]
    release = write_release(tmp_path / "r", [atom(f"A{at}", f"C{at}", b) for at, (_, b) in enumerate(pairs)])
    api.ingest(release, lake=tmp_path / "lake")
    decisions = inserted([a for a, _ in pairs], tmp_path / "lake", sample[1], tmp_path)
    found = {pair for at, pair in enumerate(pairs) if decisions[at]["concept"] == f"C{at}"}
    assert found == set(pairs) - set(APART)


def test_no_look_alike_is_accepted_by_insert_or_exported_by_align(sample, quick, tmp_path):
    pairs = [*LOOK_ALIKES, ("renal cyst", "Cysts, Renal")]
    names = [(f"C{at}", name) for at, (_, name) in enumerate(pairs)]
    api.ingest(
        write_release(tmp_path / "r", [atom(f"A{cui}", cui, name) for cui, name in names]),
        lake=tmp_path / "lake",
    )
    decisions = inserted([term for term, _ in pairs], tmp_path / "lake", sample[1], tmp_path)
    assert sum(row["concept"] != "NEW" for row in decisions) > len(pairs) / 2  # They are found all the same.
    accepted = [row["term"] for row in decisions if row["status"] == "accepted" and row["concept"] != "NEW"]
    assert accepted == ["renal cyst"]
    second = write_tsv(tmp_path / "names.tsv", ("code", "term"), *names)
    summary = api.align(
        tmp_path / "terms.tsv", second, out=tmp_path / "aligned", model_dir=sample[1], settings=quick
    )
    assert list(validate_sssom(tmp_path / "aligned/mappings.sssom.tsv")["subject_label"]) == ["renal cyst"]
    assert (summary["accepted"], summary["to_review"] > len(pairs) / 2) == (1, True)


def test_easy_rows_and_habits_get_no_hard_row_accepted(sample, tmp_path):
    names = [row["text"] for row in rows(sample[0], "sample", "atoms") if row["preferred"]][::6][:1200]
    hard = ["risk of stroke", "?asthma", *(f"history of {name}" for name in names[1000:])]
    decisions = inserted([*hard, *names[:1000]], *sample, tmp_path)
    accepted = [row for row in decisions if row["status"] == "accepted" and row["concept"] != "NEW"]
    assert len(accepted) > 500
    assert min(float(row["confidence"]) for row in accepted) >= 0.9
    assert not {row["term"] for row in accepted} & set(hard)


def test_score_keeps_meanings_apart_and_knows_the_releases_synonyms(sample, tmp_path):
    names = defaultdict(list)
    for row in rows(sample[0], "sample", "atoms"):
        names[row["cui"]].append(row["text"])
    unlike = [(own[0], own[-1]) for own in names.values() if not set(stems(own[0])) & set(stems(own[-1]))][
        :50
    ]
    scores = [
        score
        for *_, score in api.score(
            sample[1], write_tsv(tmp_path / "p.tsv", ("left", "right"), *unlike, *APART)
        )
    ]
    assert min(scores[:50]) > read_card(Location.of(sample[1])).threshold > max(scores[50:])
    labelled = write_tsv(
        tmp_path / "l.tsv",
        ("left", "right", "label"),
        *((*pair, 1) for pair in unlike),
        *((*pair, 0) for pair in APART),
    )
    assert api.evaluate(sample[1], pairs=labelled)["fn"] > 10  # It may not look the answers up.


# The first is a habit of one of the sample's own sources, and so needs no notice.
@pytest.mark.parametrize(("form", "notices"), [("{} (disorder)", 0), ("{}, unspecified", 1)])
def test_a_files_habit_costs_no_match(sample, form, notices, tmp_path, capfd):
    names = [row["text"] for row in rows(sample[0], "sample", "atoms") if row["preferred"]][::20][:300]
    outcomes = []
    for folder, terms in (("plain", names), ("habit", map(form.format, names))):
        (tmp_path / folder).mkdir()
        decisions = inserted(terms, *sample, tmp_path / folder)
        outcomes.append({(row["code"], row["concept"]) for row in decisions if row["status"] == "accepted"})
    assert len(outcomes[0] & outcomes[1]) >= 0.98 * len(outcomes[0]) > 0.9 * len(names)
    assert capfd.readouterr().err.count("at the end, so that is ignored") == notices


def test_a_lone_term_still_meets_its_equal_in_a_source_with_a_habit(sample, tmp_path):
    names = [f"{a}{b}osis" for a in ("ba", "do", "fi", "gu") for b in "lmnrt"]
    atoms = [atom(f"A{at}", f"C{at}", f"{name} (disorder)", "A") for at, name in enumerate(names)]
    atoms += [atom(f"B{at}", f"C{at}", name, "B") for at, name in enumerate(names[2:], 2)]
    api.ingest(write_release(tmp_path / "r", atoms), lake=tmp_path / "lake")
    decisions = inserted([f"{names[0]} (disorder)", names[1]], tmp_path / "lake", sample[1], tmp_path)
    assert [(row["concept"], row["reason"][:4]) for row in decisions] == [("C0", "same"), ("C1", "same")]
