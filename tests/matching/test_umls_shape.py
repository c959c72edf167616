"""A synthetic release with the UMLS's traits: 70 sources, codes that span CUIs, entry terms and MRSTY."""

import shutil

import numpy as np
import pytest

from atomlink import api
from atomlink.config import load_settings
from atomlink.datasets import release_vectors
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.training import from_release
from atomlink.storage import Location
from releases import atom, invented_diseases, read_tsv, release_in, rows, spelt, write_release

SOURCES = 70


@pytest.fixture(scope="module")
def shaped(spark, quick, tmp_path_factory):
    folder, atoms = tmp_path_factory.mktemp("shaped"), []
    for row in map(spelt, invented_diseases(500)[0]):
        fields = row.split("|")
        fields[11] += str(int(fields[0][1:]) % 24)
        atoms.append("|".join(fields))
    atoms += [
        atom("X1", "C9001", "cold", source="ANATOMY", code="1"),
        atom("X2", "C9002", "pelvic fracture", source="CODES", code="9", tty="PT"),
        atom("X3", "C9003", "broken hip socket", source="CODES", code="9", tty="ET"),
        atom("X4", "C9004", "wrist splint", source="CODES", code="8"),
        atom("X5", "C9005", "wrist splint, rigid", source="CODES", code="8", tty="SY"),
        atom("X6", "C9005", "wrist splint, rigid", source="ANATOMY", code="2"),
    ]
    files = write_release(folder / "small", atoms)
    types = [("C9001", "T070"), ("C9002", "T037"), ("C9004", "T074"), ("C9004", "T061")]
    next(files.rglob("MRCONSO.RRF")).with_name("MRSTY.RRF").write_text(
        "".join(f"{a}|{b}|||||\n" for a, b in types)
    )
    place = {"lake": folder / "lake", "settings": quick}
    assert len(api.ingest(files, **place)["sources"]) >= SOURCES
    return place, api.train(model="matcher", **place)


def test_an_entry_term_is_no_synonym_of_its_code(shaped):
    units = {row["aui"]: row["source_concept"] for row in rows(shaped[0]["lake"], "small", "atoms")}
    assert units["X2"] != units["X3"]
    assert units["X4"] == units["X5"]


def test_many_sources_are_learned_from_the_samples_neighbourhood_as_from_all(shaped, tmp_path, monkeypatch):
    place, whole = shaped
    monkeypatch.setattr(from_release, "_MOST_NAMES_TIMES_SOURCES", 0)
    near = api.train(model="matcher", out=tmp_path, **place)
    assert near["calibration_decisions"] == whole["calibration_decisions"] > 100
    assert near["calibration_accuracy"] == pytest.approx(whole["calibration_accuracy"], abs=0.03)


def test_concepts_take_their_groups_from_mrsty(shaped, tmp_path):
    terms = [("cold", "DISO"), ("pelvic fracture", "Disorders"), ("wrist splint", "devices")]
    api.insert([{"term": term, "group": group} for term, group in terms], out=tmp_path, **shaped[0])
    found = {row["term"]: row["concept"] for row in read_tsv(tmp_path / "decisions.tsv")}
    assert found == {"cold": "NEW", "pelvic fracture": "C9002", "wrist splint": "C9004"}
    with pytest.raises(api.InputError, match=r"group illness.*anatomy.*disorders"):
        api.insert([{"term": "cold", "group": "illness"}], out=tmp_path / "other", **shaped[0])


def test_a_code_that_spans_concepts_makes_them_no_duplicates(shaped, tmp_path):
    lake = shutil.copytree(shaped[0]["lake"], tmp_path / "lake")
    assert api.cluster(lake=lake, settings=shaped[0]["settings"])["clusters"] > 0
    assert {"C9004", "C9005"} not in [
        {row["left_cui"], row["right_cui"]} for row in rows(lake, "small", "duplicates")
    ]


def test_workers_encode_a_release_as_one_process_does(shaped, monkeypatch):
    place, trained = shaped
    monkeypatch.setattr(release_vectors, "_PARTS_PER_WORKER", 0)
    encode = load_matcher(Location.of(trained["path"])).word_model.encoder.name_vectors
    release, settings = release_in(place["lake"]), load_settings(overrides=place["settings"])
    alone, shared = (ReleaseView.of(release, settings, workers).vectors(encode) for workers in (1, 2))
    assert np.abs(alone.floats() - shared.floats()).max() < 0.01 < np.abs(alone.floats()).max()
    assert not [file for file in release.location.children() if file.name.startswith(".vectors")]
