"""Linking against an Athena download, and the map that goes back into a database."""

import csv
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from atomlink import api
from releases import read_tsv, write_tsv

HISTORY = "Personal history of malignant neoplasm of other parts of uterus"
CONCEPTS = f"""
0|No matching concept|Metadata|None|Undefined||No matching concept|
1|Disorder of respiratory system|Condition|SNOMED|Disorder|S|50043002|
2|Asthma|Condition|SNOMED|Disorder|S|195967001|
3|Asthma|Condition|ICD10CM|3-char nonbill code||J45|
4|Asthma|Condition|MeSH|Main Heading||D001249|
5|Asthma|Meas Value|LOINC|Answer|S|LA14300-0|
6|History of event|Observation|OMOP Extension|Context-dependent|S|OMOP5165859|
7|Malignant neoplasm of uterus|Condition|SNOMED|Disorder|S|371973000|
8|{HISTORY}|Observation|ICD10CM|5-char billing code||Z85.42|
9|Wheezy bronchitis|Condition|SNOMED|Disorder||155574008|U
10|Gout|Condition|MeSH|Main Heading||D006073|
11|Positive|Meas Value|SNOMED|Qualifier Value|S|10828004|
"""
RELATIONSHIPS = (
    "2|1|Is a| 3|2|Maps_to| 4|2|Maps_to| 4|7|Maps_to|D 8|6|Maps_to| 8|7|Maps_to_value| 9|2|Maps_to|"
)
HISTORY = "Personal history of malignant neoplasm of other parts of uterus"
# As in the DDL and the constraints of CDM 5.4, without the columns that no key reaches.
TABLES = """
CREATE TABLE vocabulary (vocabulary_id varchar(20) PRIMARY KEY);
CREATE TABLE concept (concept_id integer PRIMARY KEY, concept_name varchar(255) NOT NULL);
CREATE TABLE source_to_concept_map (
    source_code varchar(50) NOT NULL, source_concept_id integer NOT NULL REFERENCES concept,
    source_vocabulary_id varchar(20) NOT NULL, source_code_description varchar(255),
    target_concept_id integer NOT NULL REFERENCES concept,
    target_vocabulary_id varchar(20) NOT NULL REFERENCES vocabulary,
    valid_start_date date NOT NULL, valid_end_date date NOT NULL, invalid_reason varchar(1));
CREATE TABLE own (code text, term text);
"""
ROWS = [line.split("|") for line in CONCEPTS.strip().splitlines()]


@pytest.fixture(scope="module")
def athena(tmp_path_factory):
    folder, dates = tmp_path_factory.mktemp("athena"), ("19700101", "20991231")
    validity = "valid_start_date", "valid_end_date", "invalid_reason"
    header = "concept_id concept_name domain_id vocabulary_id concept_class_id standard_concept concept_code"
    write_tsv(
        folder / "CONCEPT.csv", (*header.split(), *validity), *((*row[:7], *dates, row[7]) for row in ROWS)
    )
    links = (own.replace("_", " ").split("|") for own in RELATIONSHIPS.replace("Is a", "Is_a").split())
    write_tsv(
        folder / "CONCEPT_RELATIONSHIP.csv",
        ("concept_id_1", "concept_id_2", "relationship_id", *validity),
        *((*row[:3], *dates, row[3]) for row in links),
    )
    synonyms = ("concept_id", "concept_synonym_name", "language_concept_id"), (2, "Bronchial asthma", 4180186)
    write_tsv(folder / "CONCEPT_SYNONYM.csv", *synonyms)
    return folder


@pytest.fixture(scope="module")
def omop(athena, in_cache, tmp_path_factory):
    return api.load_linker(
        vocabulary=shutil.make_archive(tmp_path_factory.mktemp("zip") / "v5", "zip", athena), **in_cache
    )


@pytest.fixture
def psql():
    """Runs SQL in a PostgreSQL of its own, which listens only on a socket in a private folder."""
    programs = (
        Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    )
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.getuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def server(*arguments):
            subprocess.run(
                [programs / "pg_ctl", "-sD", "data", *arguments], cwd=folder, user=user, check=True
            )

        def run(sql):
            command = [programs / "psql", "-h", folder, "-U", "postgres", "-qtAXv", "ON_ERROR_STOP=1"]
            return subprocess.run(command, input=sql, stdout=subprocess.PIPE, text=True, check=True).stdout

        server("init", "-o", "-U postgres -A trust -E UTF8 --no-locale --no-sync")
        server("start", "-l", "log", "-o", f"-h '' -k {folder}")
        try:
            yield run
        finally:
            server("stop", "-m", "immediate")


def test_every_name_leads_to_its_standard_concept(omop):
    found = omop.link(["Asthma", "bronchial asthma", "wheezy bronchitis"], domain="condition", standard=True)
    shown = ("link_concept", "link_source", "link_code", "link_status", "link_domain", "link_class")
    assert {tuple(map(row.get, shown)) for row in found} == {
        ("2", "SNOMED", "195967001", "accepted", "Condition", "Disorder")
    }


@pytest.mark.parametrize(
    ("limits", "concepts"),
    [
        ({}, {"2", "5", "10"}),
        ({"standard": True}, {"2", "5"}),
        ({"domain": "Meas Value"}, {"5"}),
        ({"concept_class": ["Answer", "Main Heading"]}, {"5", "10"}),
        ({"under": "SNOMED:50043002"}, {"2"}),
        ({"under": 1}, {"2"}),
    ],
)
def test_limits_come_before_ranking(omop, limits, concepts):
    found = omop.lookup("asthma", "gout", **limits)["terms"]
    assert {
        own["concept"] for term in found for own in term["candidates"] if own["confidence"] > 0.1
    } == concepts
    assert (found[0]["status"] == "accepted") == (not {"2", "5"} <= concepts)


def test_unknown_limits_are_refused(omop, linker):
    for own, limits, message in (
        (omop, {"domain": "Drug"}, "no domain Drug. It has Condition"),
        (omop, {"under": "X1"}, "no code or concept 'X1'"),
        (omop, {"under": "1", "domain": "Observation"}, "No concept meets"),
        (linker, {"standard": True}, "only OMOP's"),
    ):
        with pytest.raises(api.InputError, match=message):
            own.link(["asthma"], **limits)


@pytest.mark.slow
def test_the_map_loads_under_the_cdms_keys_and_joins_back(omop, psql, tmp_path):
    rows = ("code", "term"), ("+ve", "Positive"), ("007", "bronchial asthma"), ("=h", HISTORY), ("g", "Gout")
    terms = write_tsv(tmp_path / "terms.tsv", *rows)
    omop.link(terms, out=tmp_path / "out.tsv", omop=tmp_path / "map.csv", usagi=tmp_path / "usagi.csv")
    concepts = write_tsv(tmp_path / "concepts.tsv", *(row[:2] for row in ROWS))
    vocabularies = write_tsv(tmp_path / "vocabularies.tsv", *{(row[3],) for row in ROWS})
    joined = psql(f"""{TABLES}
\\copy concept FROM '{concepts}'
\\copy vocabulary FROM '{vocabularies}'
\\copy own FROM '{terms}' CSV HEADER DELIMITER E'\\t'
\\copy source_to_concept_map FROM '{tmp_path / "map.csv"}' CSV HEADER
SELECT code, target_concept_id FROM own JOIN source_to_concept_map ON code = source_code ORDER BY 1, 2;""")
    assert joined.split() == ["+ve|11", "007|2", "=h|6", "=h|7", "g|0"]
    usagi = csv.DictReader((tmp_path / "usagi.csv").read_text().splitlines())
    assert [(row["conceptId"], row["mappingType"]) for row in usagi if row["sourceCode"] == "=h"] == [
        ("6", "MAPS_TO"),
        ("7", "MAPS_TO_VALUE"),
    ]


def test_any_code_of_a_concept_may_lead_to_the_standard_one(linker, athena, tmp_path):
    for to, target in (((), "2"), ("MSH", "2"), ("DOID", "0")):
        linker.link(["DOID:2841"], to=to, omop=tmp_path / "map.tsv", athena=athena)
        assert [row["target_concept_id"] for row in read_tsv(tmp_path / "map.tsv")] == [target]


def test_a_release_from_rf2_finds_snomeds_concepts(athena, in_cache, tmp_path):
    header = "id effectiveTime active moduleId conceptId languageCode typeId term caseSignificanceId"
    row = 1, 20020131, 1, 1, 195967001, "en", 900000000000013009, "Asthma", 1
    names = write_tsv(tmp_path / "sct2_Description_Snapshot-en_INT_20240101.txt", header.split(), row)
    api.link(["asthma"], vocabulary=names, omop=tmp_path / "map.tsv", athena=athena, **in_cache)
    assert [row["target_concept_id"] for row in read_tsv(tmp_path / "map.tsv")] == ["2"]


def test_an_ingested_download_answers_as_its_files_do(omop, athena, in_cache, tmp_path):
    api.ingest(athena, lake=tmp_path / "lake")
    terms = [row[1] for row in ROWS]
    ingested = api.link(terms, lake=tmp_path / "lake", omop=tmp_path / "a.tsv", **in_cache)
    direct = omop.link(terms, omop=tmp_path / "b.tsv")
    assert [row | {"link_record": ""} for row in ingested] == [row | {"link_record": ""} for row in direct]
    assert read_tsv(tmp_path / "a.tsv") == read_tsv(tmp_path / "b.tsv")


def test_a_number_that_is_an_id_and_a_code_must_be_told_apart(athena, in_cache, tmp_path):
    own = write_tsv(tmp_path / "own.tsv", ("source", "code", "term"), ("X", "2", "needle"))
    options = {"vocabulary": [athena, own], **in_cache}
    with pytest.raises(api.InputError, match="OMOP:2 or as X:2"):
        api.link(["wheezer"], examples={"wheezer": "2"}, **options)
    for code, name in (("OMOP:2", "Asthma"), ("X:2", "needle")):
        assert api.link(["wheezer"], examples={"wheezer": code}, **options)[0]["link_name"] == name


def test_vocabularies_whose_numbers_would_mix_are_refused(athena, in_cache, tmp_path):
    rxnorm = write_tsv(tmp_path / "RXNCONSO.RRF", ["2|ENG||||||9|9|2||RXNORM|BN|2|Parlodel||N||"])
    zipped = shutil.make_archive(tmp_path / "again", "zip", athena)
    for other, message in ((rxnorm, "both have a concept 2"), (zipped, "downloads of one kind")):
        with pytest.raises(api.InputError, match=message):
            api.lookup("asthma", vocabulary=[athena, other], **in_cache)
