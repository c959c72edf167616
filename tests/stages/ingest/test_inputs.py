import gzip
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink import api
from atomlink.formats.mappings.sssom import Mapping, Reference
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.stages.ingest.inputs import find_input, opened
from atomlink.stages.ingest.ontologies import join_concepts
from atomlink.storage import Location
from releases import atom, rows, write_tsv

MRCONSO = (atom("A1", "C1", "Sjögren") + "\n" + atom("A2", "C1", "sicca") + "\n").encode()
CUT = MRCONSO.index("ö".encode()) + 1
PARTS = {
    "R/META/MRCONSO.RRF.aa.gz": gzip.compress(MRCONSO[:CUT]),
    "R/META/MRCONSO.RRF.ab.gz": gzip.compress(MRCONSO[CUT:]),
}


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def unpacked(path, content=None):
    if content:
        path.write_bytes(content)
    with opened([find_input([Location.of(path)])], Location.of(path.parent / "lake")) as (files,):
        return [file.name for file in files.files]


def test_the_full_download_is_read_as_it_is(spark, tmp_path):
    first, second = ({name: content} for name, content in PARTS.items())
    inside = {
        "full/x-1-meta.nlm": zipped(first),
        "full/x-2-meta.nlm": zipped(second),
        "full/mmsys.zip": zipped(PARTS),
    }
    (tmp_path / "umls full.zip").write_bytes(zipped(inside))
    assert api.ingest(tmp_path / "umls full.zip", lake=tmp_path / "lake")["release"] == "umls full"
    assert sorted(row["text"] for row in rows(tmp_path / "lake", "umls full", "atoms")) == [
        "Sjögren",
        "sicca",
    ]
    assert not list((tmp_path / "lake").glob("*/.unpacked*"))
    assert api.ingest(tmp_path / "umls full.zip", lake=tmp_path / "lake")["skipped"]


def test_other_downloads_and_members_that_point_outside(tmp_path):
    (tmp_path / "in").mkdir()
    members = {"../../MRCONSO.RRF": MRCONSO, "__MACOSX/._MRCONSO.RRF": b"junk", "R/META/MRSAT.RRF": b""}
    assert unpacked(tmp_path / "in" / "a.zip", zipped(members)) == ["MRCONSO.RRF"]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["a.zip"]
    assert (
        len(unpacked(tmp_path / "in" / "x-1-meta.nlm", zipped(PARTS))) == len(unpacked(tmp_path / "in")) == 2
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(PARTS)[:-30], "Is the download complete"),
        (zipped({"README": b""}), "no MRCONSO.RRF"),
        (zipped(dict(list(PARTS.items())[1:])), r"a\.zip, MRCONSO.RRF.aa.gz is missing"),
        (zipped({"A/MRCONSO.RRF": MRCONSO, "B/MRCONSO.RRF": MRCONSO}), "comes twice"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped(PARTS)})})}), "archives deep"),
        (zipped({"MRCONSO.RRF": bytes(2**27)}), "expands to more than"),
    ],
    ids=range(6),
)
def test_bad_archives_are_refused(tmp_path, content, message):
    with pytest.raises(api.InputError, match=message):
        unpacked(tmp_path / "a.zip", content)


@given(st.floats(0, 1), st.binary(max_size=4), st.integers(0, 4))
def test_a_damaged_archive_is_unpacked_whole_or_refused_with_its_name(tmp_path_factory, place, noise, cut):
    whole, folder = zipped({"x.nlm": zipped({"R/META/MRCONSO.RRF": MRCONSO})}), tmp_path_factory.mktemp("zip")
    at = int(place * len(whole))
    (folder / "a.zip").write_bytes(whole[:at] + noise + whole[at + cut :])
    try:
        with opened([find_input([Location.of(folder / "a.zip")])], Location.of(folder)) as (files,):
            outcome = files.files[0].read()
    except api.InputError as error:
        outcome = error
    assert outcome == MRCONSO or "a.zip" in str(outcome)


def test_ontologies_become_concepts_through_a_hub(spark, tmp_path):
    (tmp_path / "x.obo").write_text("[Term]\nid: X:1\nname: a|b\n\n[Term]\nid: X:2\nname: gout\nis_a: X:1\n")
    terms = write_tsv(tmp_path / "y.tsv", ("source", "code", "term", "parents"), ("Y", "007", "podagra", "9"))
    header = "subject_id", "predicate_id", "object_id"
    mappings = write_tsv(
        tmp_path / "m.tsv", header, ("HUB:5", "skos:exactMatch", "x:2"), ("HUB:5", "skos:exactMatch", "Y:007")
    )
    summary = api.ingest(tmp_path / "x.obo", mappings, terms, lake=tmp_path / "lake")
    concepts = {row["text"]: row["cui"] for row in rows(tmp_path / "lake", "x", "atoms")}
    assert concepts == {"a|b": "X:1", "gout": "HUB:5", "podagra": "HUB:5"}
    assert rows(tmp_path / "lake", "x", "edges") == [{"source": "X", "child": "X|X:2", "parent": "X|X:1"}]
    assert summary["rows"]["parents"] == {"read": 2, "dropped": {"unknown_atom": 1}}


def test_codes_that_differ_in_case_stay_apart():
    entries = [
        SourceConcept("S", code, code, f"http://s/{code}", ["name"]) for code in ("S:mg", "S:Mg", "T:1")
    ]
    milligram, megagram, other = join_concepts(entries, [Mapping(Reference("t:1"), Reference("S:mg"))])[0]
    assert milligram == other != megagram


def test_a_rejected_mapping_keeps_codes_apart_even_through_others():
    entries = [SourceConcept("S", code, code, f"http://s/{code}", ["name"]) for code in ("S:a", "S:b", "S:c")]
    stated = [("S:a", "S:b", False), ("S:b", "S:c", False), ("S:c", "S:a", True)]
    (a, b, c), notes = join_concepts(
        entries, [Mapping(Reference(x), Reference(y), is_rejected=no) for x, y, no in stated]
    )
    assert a == b != c
    assert "left out: 1" in notes[0]
