"""`--vocabulary`: the same answers as from a lake, with less of the machine."""

import json
import multiprocessing
import pickle
import subprocess
import sys
import zipfile

import pytest

from atomlink import api
from atomlink.commands.vocabulary_files import view_of_files
from atomlink.config import load_settings
from atomlink.lake.schemas import EDGES
from atomlink.storage import Location
from releases import SAMPLE, command, read_tsv, rows, write_tsv

OBO = (
    "format-version: 1.2\n[Term]\nid: XY:1\nname: lung disease\n[Term]\nid: XY:2\nname: asthma\nis_a: XY:1\n"
)
# What the light distribution, macOS or Windows lacks.
WITH_LESS = """
import os, signal, sys
for name in "fcntl pwd grp resource pyspark delta tensorflow keras xgboost sklearn gensim matplotlib".split():
    sys.modules[name] = None
del os.chown, os.posix_fallocate, signal.pthread_sigmask, signal.SIGKILL
from atomlink.cli import main
main()
"""


def without_records(answers):
    return [row | {"link_record": ""} for row in answers]


def test_an_ontology_gives_its_own_iris_and_the_answers_of_its_release(in_cache, tmp_path):
    (file := tmp_path / "xy.obo").write_text(OBO)
    found = api.link(["Asthma", "lung diseas"], vocabulary=file, sssom=tmp_path / "map.tsv", **in_cache)
    assert (found[0]["link_code"], found[0]["link_iri"]) == ("XY:2", "http://purl.obolibrary.org/obo/XY_2")
    assert "http://purl.obolibrary.org/obo/XY_" in (tmp_path / "map.tsv").read_text()
    api.ingest(file, lake=tmp_path / "lake")
    assert without_records(
        api.link(["Asthma", "lung diseas"], lake=tmp_path / "lake", **in_cache)
    ) == without_records(found)


def test_several_files_answer_together_and_the_cache_follows_their_content(in_cache, tmp_path):
    (file := tmp_path / "xy.obo").write_text(OBO)
    for code in ("1", "2"):
        own = write_tsv(tmp_path / "own.tsv", ("code", "term"), (code, "gout"))
        found = api.link(["asthma", "gout"], vocabulary=[file, own], **in_cache)
        assert [row["link_code"] for row in found] == ["XY:2", code]
    with pytest.raises(api.InputError, match="never overwritten"):
        api.link(["gout"], vocabulary=own, out=own, **in_cache)


def test_rrf_is_read_as_spark_reads_it(sample, in_cache):
    view = view_of_files([Location.of(SAMPLE)], load_settings("default", in_cache["settings"]))
    columns = [
        "atom_id",
        "aui",
        "cui",
        "source",
        "code",
        "source_concept",
        "preferred",
        "restriction_level",
        "text",
    ]
    for table, names, ours in (("atoms", columns, view.snapshot), ("edges", EDGES.schema.names, view.edges)):
        theirs = sorted(tuple(map(row.get, names)) for row in rows(sample[0], "sample", table))
        assert sorted(tuple(row.values()) for row in ours.read(names).to_pylist()) == theirs


def test_any_models_encoder_serves_any_vocabulary(sample, in_cache, tmp_path):
    names = ["kidney failure", "liver cancer", "heart defect", "lung fibrosis"]
    file = write_tsv(tmp_path / "own.tsv", ("code", "term"), *enumerate(names))
    without, with_model = (
        api.link(["renal", "cardiac"], vocabulary=file, model_dir=own, best_guess=True, **in_cache)
        for own in (None, sample[1])
    )
    assert [row["link_code"] for row in without] == [None, None]
    assert [row["link_code"] for row in with_model] == ["0", "2"]


def test_rxnorms_zip_gives_its_hierarchy_and_its_own_names(in_cache, tmp_path):
    atoms = [
        (1, 11, "SY", "ASA pill"),
        (1, 12, "SCD", "aspirin 81 MG Oral Tablet"),
        (2, 21, "SCDF", "aspirin Oral Tablet"),
    ]
    with zipfile.ZipFile(tmp_path / "RxNorm_full.zip", "w") as archive:
        for folder in ("rrf", "prescribe/rrf"):
            lines = (
                f"{cui}|ENG||||||{aui}|{aui}|{cui}||RXNORM|{kind}|{cui}|{text}||N||\n"
                for cui, aui, kind, text in atoms
            )
            archive.writestr(f"{folder}/RXNCONSO.RRF", "".join(lines))
            archive.writestr(f"{folder}/RXNREL.RRF", "2||CUI|RN|1||CUI|isa|9||RXNORM|RXNORM|||N||\n")
    (found,) = api.lookup("ASA pill", vocabulary=tmp_path / "RxNorm_full.zip", **in_cache)["terms"]
    best = found["candidates"][0]
    assert (best["name"], best["parents"]) == (atoms[1][3], [{"concept": "2", "name": atoms[2][3]}])


@pytest.mark.slow
def test_linking_needs_little_and_other_commands_say_what_to_install(in_cache, tmp_path):
    def run(*arguments):
        arguments = command(*arguments, **in_cache)[3:]
        return subprocess.run(
            [sys.executable, "-c", WITH_LESS, *arguments],
            cwd=tmp_path,
            env={"PATH": ""},
            capture_output=True,
            text=True,
        )

    (tmp_path / "xy.obo").write_text(OBO)
    write_tsv(tmp_path / "terms.tsv", ["term"], ["astma"])
    write_tsv(tmp_path / "examples.tsv", ("term", "code"), ("wheeze", "XY:2"))
    for _ in range(2):
        done = run(
            "link",
            "terms.tsv",
            "--vocabulary",
            "xy.obo",
            "--examples",
            "examples.tsv",
            "--out",
            "out.tsv",
            "--page",
            "p.html",
        )
        assert done.returncode == 0, done.stderr
    assert read_tsv(tmp_path / "out.tsv")[0]["link_code"] == "XY:2"
    refused = run("run")
    assert (refused.returncode, "pip install atomlink" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_two_first_calls_at_once_both_answer(tmp_path):
    arguments = command(
        "lookup", "asthma", "--vocabulary", SAMPLE, "--json", settings={"workers.cache_dir": tmp_path}
    )
    first, second = (subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(2))
    assert json.loads(first.communicate()[0]) == json.loads(second.communicate()[0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_linker_works_in_a_pool(sample, in_cache, method):
    linker, parts = (
        api.load_linker(lake=sample[0], **in_cache),
        [["astma"] * 2, [f"sore lung {n}" for n in range(60)]],
    )
    expected = [pickle.loads(pickle.dumps(linker)).link(part) for part in parts]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(linker.link, parts).get(60) == expected


def test_a_loaded_linker_keeps_its_own_version(in_cache, tmp_path):
    api.ingest([("gout", "1"), ("asthma", "2")], lake=tmp_path / "lake")
    linker = api.load_linker(lake=tmp_path / "lake", **in_cache)
    before = linker.link(["asthma", "asthm"])
    api.ingest([("plague", "3")], lake=tmp_path / "lake")
    assert linker.link(["asthma", "asthm"], page=tmp_path / "page.html") == before


def test_the_settings_of_an_ingested_ontology_can_be_asked_for(tmp_path):
    (file := tmp_path / "xy.obo").write_text(OBO)
    api.ingest(file, lake=tmp_path / "lake", settings={"ingest.synonym_scopes": "EXACT,BROAD"})
    assert api.ingest(file, lake=tmp_path / "lake", release="xy", config="release")["skipped"]


def test_two_tables_of_one_name_keep_their_codes_apart(in_cache, tmp_path):
    for name in ("gout", "asthma"):
        (tmp_path / name).mkdir()
        write_tsv(tmp_path / name / "v.tsv", ("code", "term"), (1, name))
    found = api.link(["gout", "asthma"], vocabulary=list(tmp_path.glob("*/v.tsv")), **in_cache)
    assert [row["link_source"] for row in found] == ["gout-v", "asthma-v"]
