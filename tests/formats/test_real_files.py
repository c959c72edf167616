"""Files as users hold them: read right, or refused with the cause."""

import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats import limits
from atomlink.formats.curies import table_identity
from atomlink.formats.mappings.oaei import read_mappings, to_alignment
from atomlink.formats.mappings.sssom import Mapping, Reference, read_sssom, to_sssom
from atomlink.formats.table_files import TableFile, TableOptions
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import read_table
from atomlink.formats.tabular.writers import from_sheet_text, to_tsv
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.stages.ingest.inputs import find_input, opened
from atomlink.storage import Location
from releases import write_tsv

TURTLE = """@prefix : <http://x.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> . :a a owl:Class; rdfs:label "top" .
"""
TWO = [(["gout"], []), (["asthma"], [])]
BELOW = [(["top"], []), (["low"], ["top"])]


def saved(folder, content, **options):
    (folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return TableFile(str(folder / "file"), reading=TableOptions(**options))


def read(file):
    """Each code's names, and its parents' labels."""
    entries = read_vocabulary(file, IngestSettings()).entries
    label = {entry.code: entry.names[0] for entry in entries}
    return [(entry.names, [label.get(parent) for parent in entry.parents]) for entry in entries]


@pytest.mark.parametrize(
    ("content", "expected", "said"),
    [
        *((f"code,term\n{code},gout\n{code},asthma\n", TWO, "stands alone") for code in ("NA", "N/A", "-")),
        ("Diagnosis\ngout\nasthma\n", TWO, "Diagnosis as term"),
        ("code,description,visits\n1,gout,5\n2,asthma,6\n", TWO, "ignoring visits"),
        ("source_code,source_name\n1,gout\n2,asthma\n", TWO, "source_code as code"),
        ('"LOINC_NUM","COMPONENT","LONG_COMMON_NAME"\n1-8,g,gout\n2-6,a,asthma\n', TWO, ""),
        ("Variable / Field Name,Form Name,Field Label\ng,f,gout\na,f,asthma\n", TWO, ""),
        ("name,description\ngout,a joint disease\nasthma,of the lungs\n", TWO, "ignoring description"),
        ('code,term\n1,"top\nor, peak"\n', [(["top\nor, peak"], [])], ""),
        (
            "LOINC_NUM,LONG_COMMON_NAME,SHORTNAME,STATUS\n1-8,top,t,ACTIVE\n2-6,old,o,DEPRECATED\n",
            [(["top", "t"], [])],
            "",
        ),
        ("code$term\n1$gout\n2$asthma\n", TWO, ""),
        ("code,term\n1,gout\n3,\n2,asthma\nTotal,2\n", TWO, "2 row(s) left out"),
        ("code,term\n1,gout\n2,asthma\nTotal\n", TWO, "1 row(s) left out"),
        ("term,synonyms\ngout,podagra; gouty joint\n", [(["gout", "podagra", "gouty joint"], [])], ""),
        ("term,synonyms\nt(9;22),NA\nCML,t(9;22)\n", [(["t(9;22)"], []), (["CML", "t(9;22)"], [])], ""),
        ("term,code\ngout,1\nTotal 3rd nerve palsy,2\n", [TWO[0], (["Total 3rd nerve palsy"], [])], ""),
        (
            "CONCEPT_NAME,VOCABULARY_ID,CONCEPT_CODE,INVALID_REASON\ngout,A,1,\nasthma,B,1,\nx,B,2,D\n",
            TWO,
            "",
        ),
        ("code,term,parents\n1,gout,9\n", [(["gout"], [None])], "1 parent code(s) have no row"),
        ("term\nMénière\n".encode("cp1252"), [(["Ménière"], [])], "read as Windows-1252"),
        ("term\nSjögren\n".encode("utf-16-be"), [(["Sjögren"], [])], ""),
        (
            TURTLE + ":b a owl:Class; rdfs:subClassOf :a, :b . "
            ':c a owl:Class; rdfs:label "low"; rdfs:subClassOf :b .',
            BELOW,
            "",
        ),
        (
            TURTLE + ':a skos:narrower :b . :b a skos:Concept; xl:prefLabel [xl:literalForm "low"] .',
            BELOW,
            "",
        ),
        (
            TURTLE + ':a :synonym "peak"; xl:altLabel [xl:literalForm "tip"] .',
            [(["top", "tip", "peak"], [])],
            "",
        ),
        (TURTLE + ':b a owl:Class; rdfs:label "old"; :is_obsolete true .', BELOW[:1], ""),
        (
            TURTLE + ':b a owl:Class; rdfs:label "low"; '
            "owl:equivalentClass [owl:intersectionOf (:a [a owl:Restriction])] .",
            BELOW,
            "",
        ),
        (
            '[Term]\nid: X:1\nname: top\nsynonym: "haut" EXACT [] {lang="fr"}\n'
            "[Term]\nid: X:2\nname: low\nintersection_of: X:1 ! top\n",
            BELOW,
            "",
        ),
        (
            json.dumps(
                {
                    "@context": {"s": "http://www.w3.org/2004/02/skos/core#"},
                    "@id": "http://x.org/a",
                    "@type": "s:Concept",
                    "s:prefLabel": "top",
                }
            ),
            BELOW[:1],
            "",
        ),
    ],
)
def test_a_file_is_read_right(tmp_path, capfd, content, expected, said):
    assert read(saved(tmp_path, content)) == expected
    assert said in capfd.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("code,term\n1.08E+15,gout\n1.08E+15,asthma\n", "line 2: the spreadsheet .* rounds long ones"),
        ("Key,Wording\n1,gout\n", "Its columns are: Key, Wording. Name it with --column term=HEADER"),
        ("A000    Cholera\nA001    Typhoid\n", "fixed width"),
        ("10000001$Cholera$\n10000002$Typhoid$\n", r"separated by \$"),
        ("<html><table><tr><td>term</td></tr></table></html>", "is an HTML page"),
        ("term\nпищи\n".encode("cp1251"), "line 2: .*--encoding"),
        ("term\n哮喘\n".encode("gbk"), "--encoding"),
        (
            '<rdf:RDF xmlns:rdf="a:b">' + "<rdf:a><rdf:b>" * 50_000 + "</rdf:RDF>",
            "deeper than the limit of 256",
        ),
        ('{"resourceType": "ValueSet"}', "only a CodeSystem"),
        ('{"resourceType": "CodeSystem", "concept": [{"display": "x"}]}', "concept.0.code: Field required"),
    ],
)
def test_a_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content))


def test_options_settle_what_is_ambiguous(tmp_path):
    content = "Key,Wording,term\n1,płuc,x\n".encode("cp1250")
    assert read(saved(tmp_path, content, encoding="cp1250", headers={"term": "wording"})) == [(["płuc"], [])]


def test_a_cover_is_not_read_in_place_of_the_terms(tmp_path):
    book = openpyxl.Workbook()
    book.active.title, sheet = "Cover", book.create_sheet("Data")
    for row in (["Name"], ["Clinic list"]):
        book["Cover"].append(row)
    for row in (["code", "Wording"], [1, "gout"], [2, "asthma"]):
        sheet.append(row)
    book.save(tmp_path / "book")
    with pytest.raises(InputError, match=r"Cover, Data\. Choose with --sheet"):
        read(Location.of(tmp_path / "book"))
    sheet["B1"] = "term"
    book.save(tmp_path / "book")
    assert read(Location.of(tmp_path / "book")) == TWO
    sheet["A2"] = 10800000000000012
    book.save(tmp_path / "book")
    with pytest.raises(InputError, match="rounds long ones"):
        read(Location.of(tmp_path / "book"))


def test_each_new_stands_alone_or_follows_its_new_concept(tmp_path):
    file = saved(tmp_path, "term,concept,new_concept\na,NEW,\nb,NEW,\nc,NEW,N1\nd,NEW,N1\n")
    a, b, c, d = (entry.concept for entry in read_vocabulary(file, IngestSettings()).entries)
    assert a == b == "" != c == d


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.MAX_FILE + 1)
    with pytest.raises(InputError, match="over the limit of 2 GB"):
        read(Location.of(tmp_path / "huge"))


def tabbed(path, text):
    path.write_text("".join("\t".join(line.split("|")) + "\r\n" for line in text.strip().splitlines()))


def test_rf2_keeps_each_components_latest_row_if_it_is_active(tmp_path):
    full, synonym = "900000000000003001", "900000000000013009"
    tabbed(
        tmp_path / "sct2_Description_Full-en_INT_20240101.txt",
        f"""id|effectiveTime|active|moduleId|conceptId|languageCode|typeId|term|caseSignificanceId
1|20020131|1|m|10|en|{synonym}|5" peak|c
2|20020131|1|m|10|en|{full}|top (disorder)|c
3|20200131|0|m|10|en|{synonym}|withdrawn|c
3|20020131|1|m|10|en|{synonym}|withdrawn|c
4|20020131|1|m|20|en|{full}|low (finding)|c
5|20020131|1|m|30|en|{full}|retired (finding)|c""",
    )
    tabbed(
        tmp_path / "sct2_Concept_Full_INT_20240101.txt",
        "id|effectiveTime|active\n30|20020131|1\n30|20100131|0",
    )
    tabbed(
        tmp_path / "sct2_Relationship_Full_INT_20240101.txt",
        "id|effectiveTime|active|sourceId|destinationId|typeId\n1|2002|1|20|10|116680003\n2|2002|1|10|20|363698007",
    )
    assert read(Location.of(tmp_path)) == [(["top", '5" peak'], []), (["low"], ["top"])]


def test_an_rf2_zip_is_read_in_the_wanted_languages(tmp_path):
    header = "id effectiveTime active moduleId conceptId languageCode typeId term caseSignificanceId"
    with zipfile.ZipFile(tmp_path / "edition.zip", "w") as archive:
        for number, (language, term) in enumerate({"de": "Gicht", "en": "gout", "fr": "goutte"}.items()):
            text = f"{header}\r\n{number} 20240101 1 1 10 {language} 900000000000013009 {term} 1\r\n"
            for kind in ("Snapshot", "Full"):
                name = f"E/{kind}/Terminology/sct2_Description_{kind}-{language}_CH1_20240101.txt"
                archive.writestr(name, text.replace(" ", "\t"))
    with opened([find_input([Location.of(tmp_path / "edition.zip")])], Location.of(tmp_path)) as (given,):
        for languages, names in ((["ENG"], ["gout"]), (["FRE", "GER"], ["goutte", "Gicht"])):
            assert (
                read_vocabulary(given.files[0], IngestSettings(languages=languages)).entries[0].names == names
            )


def test_an_athena_download_is_read_without_its_retired_rows(tmp_path):
    tabbed(
        tmp_path / "CONCEPT.csv",
        "concept_id|concept_name|domain_id|vocabulary_id|concept_class_id|standard_concept|concept_code|invalid_reason"
        "\n1|top|d|V|c|S|007|\n2|low|d|V|c|S|8|\n3|old|d|V|c||9|D",
    )
    tabbed(
        tmp_path / "CONCEPT_SYNONYM.csv",
        'concept_id|concept_synonym_name|language_concept_id\n1|"peak|4180186\n1|cima|4182511',
    )
    tabbed(
        tmp_path / "CONCEPT_RELATIONSHIP.csv",
        "concept_id_1|concept_id_2|relationship_id|invalid_reason\n2|1|Is a|\n1|2|Maps to|",
    )
    (file,) = find_input([Location.of(tmp_path)]).files
    assert read(file) == [(["top", '"peak'], []), (["low"], ["top"])]


def test_a_fhir_code_system_nests_its_concepts(tmp_path):
    names = [{"value": "peak"}, {"value": "haut", "language": "fr"}]
    below = [
        {
            "code": "g",
            "display": "group",
            "property": [{"code": "notSelectable", "valueBoolean": True}],
            "concept": [{"code": "b", "display": "low"}],
        },
        {"code": "c", "display": "old", "property": [{"code": "inactive", "valueBoolean": True}]},
    ]
    system = {
        "resourceType": "CodeSystem",
        "name": "V",
        "concept": [{"code": "a", "display": "top", "designation": names, "concept": below}],
    }
    bundle = {
        "resourceType": "Bundle",
        "entry": [{"resource": {"resourceType": "ValueSet"}}, {"resource": system}],
    }
    for resource in (system, bundle):
        assert read(saved(tmp_path, json.dumps(resource))) == [(["top", "peak"], []), (["low"], ["top"])]


def test_rxnorms_files_are_a_release(tmp_path):
    (tmp_path / "rrf").mkdir()
    write_tsv(tmp_path / "rrf/RXNCONSO.RRF", ["38|ENG||||||829|829|38||RXNORM|BN|38|Parlodel||N|4096|"])
    assert [file.name for file in find_input([Location.of(tmp_path)]).files] == ["RXNCONSO.RRF"]


def test_sssom_from_a_spreadsheet_and_with_literals(tmp_path):
    text = '"#curie_map:"\t\t\n"#  X: ""http://x/"""\t\t\nsubject_id\tpredicate_id\tobject_id\tsubject_label\nX:1\tskos:exactMatch\tX:2\t\n\tskos:exactMatch\tX:2\tgout\n'
    mappings, others = read_sssom(saved(tmp_path, text))
    assert ([own.subject.iri for own in mappings], others) == (["http://x/1"], 1)


def test_references_from_bio_ml_and_with_open_cells(tmp_path):
    (found,) = read_mappings(saved(tmp_path, "SrcEntity\tTgtEntity\tScore\nhttp://a/1\thttp://b/1\t1.0\n"))
    assert (found.subject.iri, found.object.iri) == ("http://a/1", "http://b/1")
    cell = to_alignment([found]).replace(b">=<", b">?<")
    assert [own.is_unsure for own in read_mappings(saved(tmp_path, cell))] == [True]


def test_codes_and_labels_stay_text_in_mappings(tmp_path):
    mapping = Mapping(
        Reference(*table_identity("=2+2", "=3+3"), "=1+1"), Reference("", "http://b/\x01", "@x")
    )
    assert not [
        cell
        for line in to_sssom([mapping]).decode().splitlines()
        for cell in line.split("\t")
        if cell.startswith(("=", "@"))
    ]
    assert read_mappings(saved(tmp_path, to_alignment([mapping])))[0].object.iri == "http://b/%01"


@given(
    st.lists(
        st.tuples(st.text("a1 \t\r\"'=-@é", max_size=5), st.text('a\r\n"=', max_size=5)),
        min_size=1,
        max_size=4,
    )
)
def test_any_cell_survives_a_table_and_none_is_a_formula(tmp_path_factory, rows):
    rows = [["x", *row] for row in rows]
    table = read_table(
        saved(tmp_path_factory.getbasetemp(), to_tsv(["a", "b", "c"], rows)), Columns(("a", "b", "c"))
    )
    assert [list(map(from_sheet_text, row.cells)) for row in table.rows] == rows
    assert not [cell for row in table.rows for cell in row.cells if cell.startswith("=")]
