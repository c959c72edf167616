import random

import pytest

from atomlink import api
from atomlink.formats.mappings.oaei import read_mappings
from atomlink.storage import Location
from releases import rows, validate_sssom, write_tsv

PURL = "http://purl.obolibrary.org/obo/"


def obo(path, prefix, classes):
    stanzas = [
        f"[Term]\nid: {prefix}:{code}\nname: {label}\n"
        + "".join(f'synonym: "{name}" EXACT []\n' for name in synonyms)
        + f"is_a: {prefix}:{parent}\n" * (parent is not None)
        for code, (label, *synonyms), parent in classes
    ]
    path.write_text("\n".join(stanzas))
    return path


def found(folder):
    mappings = read_mappings(Location.of(folder / "alignment.rdf"))
    assert len(validate_sssom(folder / "mappings.sssom.tsv")) == len(mappings)
    return {(m.subject.iri.removeprefix(PURL), m.object.iri.removeprefix(PURL)) for m in mappings}


def test_synonyms_inside_the_ontologies_teach_matches_between_them(quick, tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfghklmnprtz", k=6)) for _ in range(60)]
    first, second = [], []
    for code, (word, (ours, theirs)) in enumerate(
        (w, twins)
        for w in words
        for twins in (("kidney", "renal"), ("liver", "hepatic"), ("lung", "pulmonary"))
    ):
        first.append((code, [f"{ours} {word}"], None))
        second.append((code, [f"{theirs} {word}", *[f"{ours} {word}"] * (rng.random() < 0.7)], None))
    reference = write_tsv(
        tmp_path / "r.tsv",
        ("subject_id", "predicate_id", "object_id"),
        *((f"B:{c}", "skos:exactMatch", f"A:{c}") for c, *_ in first),
    )
    files = obo(tmp_path / "a.obo", "A", first), obo(tmp_path / "b.obo", "B", second)
    summary = api.align(
        *files, out=tmp_path / "out", reference=reference, lake=tmp_path / "none", settings=quick
    )
    assert summary["f1"] > 0.95  # Equal names give about 0.82.
    assert summary["tp"] == sum(a[2:] == b[2:] for a, b in found(tmp_path / "out"))
    assert not (tmp_path / "none").exists()


def test_parents_tell_homonyms_apart_one_to_one(quick, tmp_path):
    first = [
        (1, ["kidney"], None),
        (2, ["brain"], None),
        (3, ["cortex"], 1),
        (4, ["cortex"], 2),
        (5, ["tail"], None),
    ]
    second = [(1, ["Brain"], None), (2, ["Kidneys"], None), (3, ["Cortex"], 1), (4, ["Cortex"], 2)]
    files = obo(tmp_path / "a.obo", "A", first), obo(tmp_path / "b.obo", "B", second)
    api.align(*files, out=tmp_path, settings=quick)
    assert found(tmp_path) == {("A_1", "B_2"), ("A_2", "B_1"), ("A_3", "B_4"), ("A_4", "B_3")}
    assert api.align(*files, out=tmp_path, one_to_one=False, settings=quick)["mappings"] == 6


def test_a_background_or_a_trained_matcher_bridges_unlike_names(matcher_lake, quick, tmp_path):
    names = {}
    for row in rows(matcher_lake, "small", "atoms"):
        names.setdefault(row["cui"], set()).add(row["text"])
    twins = [
        (a, b)
        for own in names.values()
        for a in sorted(own)[:1]
        for b in sorted(own)[-1:]
        if not set(a.split()) & set(b.split())
    ][:6]
    files = [
        obo(
            tmp_path / f"{side}.obo", side, [(at, [pair[side == "B"]], None) for at, pair in enumerate(twins)]
        )
        for side in "AB"
    ]
    expected = {(f"A_{at}", f"B_{at}") for at in range(6)}
    assert api.align(*files, out=tmp_path, settings=quick)["mappings"] == 0
    api.align(*files, out=tmp_path, background="small", lake=matcher_lake, settings=quick)
    assert found(tmp_path) == expected
    api.align(*files, out=tmp_path, model_dir=matcher_lake / "small/models/matcher", settings=quick)
    assert len(found(tmp_path) & expected) >= 4


@pytest.mark.parametrize("form", ["zorp {}", "{} structure"])
def test_a_word_around_one_sides_names_changes_nothing(form, quick, tmp_path, capfd):
    rng = random.Random(0)
    names = ["".join(rng.choices("bcdfghlmnprtz", k=6)) for _ in range(40)]
    first = [(code, [form.format(name) if code % 5 else name], None) for code, name in enumerate(names)]
    second = [(code, [name], None) for code, name in enumerate(names)]
    files = obo(tmp_path / "a.obo", "A", first), obo(tmp_path / "b.obo", "B", second)
    for habits in (False, True):
        api.align(*files, out=tmp_path, settings=quick | {"matcher.habits": habits})
        assert ("many names match only without" in capfd.readouterr().err) == habits
    assert found(tmp_path) == {(f"A_{code}", f"B_{code}") for code in range(40)}


def test_a_reference_of_other_ontologies_is_refused(tmp_path):
    file = obo(tmp_path / "a.obo", "A", [(1, ["gout"], None)])
    reference = write_tsv(
        tmp_path / "r.tsv", ("subject_id", "predicate_id", "object_id"), ("X:1", "skos:exactMatch", "A:1")
    )
    with pytest.raises(api.InputError, match="no equivalence between"):
        api.align(file, file, out=tmp_path / "out", reference=reference)
