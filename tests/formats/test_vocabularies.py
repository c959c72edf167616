import gzip
import json
import tempfile
from datetime import date
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats.mappings.oaei import read_mappings, to_alignment
from atomlink.formats.mappings.sssom import Mapping, Reference
from atomlink.formats.mappings.verdict_files import read_verdicts
from atomlink.formats.tabular.writers import to_tsv
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.storage import Location

OBO = r"""format-version: 1.2
date: 13:31:2020 09:00
import: http://example.org/other.obo

[Term]
id: X:1
name: ear ! the organ

[Term]
id: X:2
name: ossicle {source="a ! b"}
synonym: "ear \"bone\"!" EXACT [X:two words]
synonym: "small thing" []
synonym: "stapes" NARROW []
property_value: alternative:term "auditory ossicle" xsd:string
relationship: part_of X:1 ! ear
is_a: Y:9 {note="elsewhere"}

[Term]
id: X:3
name: gone
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""
PURL = "http://purl.obolibrary.org/obo/"
RDF = f"""<?xml version="1.0"?>
<!DOCTYPE rdf:RDF [<!ENTITY obo "{PURL}">]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:owl="http://www.w3.org/2002/07/owl#"
  xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#" xmlns:o="http://www.geneontology.org/formats/oboInOwl#">
%s
</rdf:RDF>"""
OWL = (
    RDF
    % """<owl:Ontology rdf:about="&obo;x.owl"><owl:imports rdf:resource="http://example.org/other.obo"/></owl:Ontology>
<owl:Class rdf:about="&obo;X_1"><rdfs:label xml:lang="fr">oreille</rdfs:label>
  <rdfs:label xml:lang="en-GB">ear</rdfs:label></owl:Class>
<owl:Class rdf:about="&obo;X_2"><rdfs:label>ossicle</rdfs:label>
  <o:hasExactSynonym>ear "bone"!</o:hasExactSynonym><o:hasExactSynonym rdf:resource="&obo;genid1"/>
  <o:hasRelatedSynonym>small thing</o:hasRelatedSynonym>
  <rdfs:subClassOf><owl:Restriction><owl:onProperty rdf:resource="&obo;BFO_0000050"/>
    <owl:someValuesFrom rdf:resource="&obo;X_1"/></owl:Restriction></rdfs:subClassOf></owl:Class>
<rdf:Description rdf:about="&obo;genid1"><rdfs:label>auditory ossicle</rdfs:label></rdf:Description>
<owl:Class rdf:about="&obo;X_3"><rdfs:label>gone</rdfs:label>
  <owl:deprecated>true</owl:deprecated></owl:Class>"""
)
TURTLE = f"""@prefix : <{PURL}> . @prefix s: <http://www.w3.org/2004/02/skos/core#> .
:X_1 a s:Concept ; s:prefLabel "ear" .
:X_2 a s:Concept ; s:prefLabel "ossicle" ; s:altLabel 'ear "bone"!', "auditory ossicle" ; s:broader :X_1 ."""
SYNONYMS = [{"pred": "hasExactSynonym", "val": name} for name in ('ear "bone"!', "auditory ossicle")]
GRAPH = {
    "nodes": [
        {"id": f"{PURL}X_1", "lbl": "ear", "type": "CLASS"},
        {"id": f"{PURL}X_2", "lbl": "ossicle", "meta": {"synonyms": SYNONYMS}},
        {"id": f"{PURL}X_4", "type": "CLASS"},
        {"id": f"{PURL}X_5", "lbl": "has part", "type": "PROPERTY"},
    ],
    "edges": [{"sub": f"{PURL}X_2", "pred": "is_a", "obj": f"{PURL}X_1"}],
}
TABLE = [
    ["source", "code", "term", "preferred", "parents"],
    ["X", "X:1", "ear", "1", ""],
    ["X", "X:2", 'ear "bone"!', "0", "X:1"],
    ["X", "X:2", "ossicle", "yes", "X:1"],
    ["X", "X:2", "auditory ossicle", "", ""],
]
TSV = to_tsv(TABLE[0], TABLE[1:]).decode()
EXPECTED = [("X", "X:1", ["ear"], []), ("X", "X:2", ["ossicle", 'ear "bone"!', "auditory ossicle"], ["X:1"])]
NAMES = st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), min_size=1).map(str.strip).filter(bool)


def read(content, scopes=("EXACT",), reader=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "my terms")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return (
            reader(Location.of(path))
            if reader
            else read_vocabulary(Location.of(path), IngestSettings(synonym_scopes=scopes), **options)
        )


def summary(vocabulary):
    return [(entry.source, entry.code, entry.names, entry.parents) for entry in vocabulary.entries]


@pytest.mark.parametrize("text", [OBO, OWL, TURTLE, json.dumps({"graphs": [GRAPH]}), TSV], ids=range(5))
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_every_format_gives_the_same_entries(text, save):
    assert summary(read(save(text))) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "My terms\n\n" + TSV.replace("\t", ";").replace("source;code;term", "Source;CODE; Term "),
        "Terms\n" + TSV.replace("\t", ","),
        "Terms\t2026\t\n" + TSV,
        "sep=,\n" + TSV.replace("\t", ",").replace("\n", "\n,,,,\n"),
        "# exported today\n" + TSV.replace("term", "name").replace("\t1\t", "\tTRUE\t"),
    ],
)
def test_tables_as_people_save_them(text):
    assert summary(read(text)) == EXPECTED


def test_a_workbook_keeps_codes_as_it_shows_them_and_refuses_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["A title"],
        [],
        ["code", "term", "preferred", "on"],
        [7, "NA"],
        [250, "Sjögren", True, date.min],
    ):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.active["A5"].number_format = "0.00"
    book.create_sheet("notes").append(["nothing here"])
    book.save(tmp_path / "terms.xlsx")
    assert summary(read((tmp_path / "terms.xlsx").read_bytes())) == [
        ("LOCAL", "007", ["NA"], []),
        ("LOCAL", "250.00", ["Sjögren"], []),
    ]
    book.active["B5"], book.active["B5"].number_format = 45000, "d-mmm"
    book.save(tmp_path / "terms.xlsx")
    with pytest.raises(InputError, match="line 5: the spreadsheet has turned the term"):
        read((tmp_path / "terms.xlsx").read_bytes())


def test_a_plain_list_keeps_commas_and_codes_survive_reordering(capfd):
    one, other = (read(text).entries for text in ("cyst, breast\nnull\ngout\n", "term\ngout\ncyst, breast\n"))
    assert [entry.names for entry in one] == [["cyst, breast"], ["null"], ["gout"]]
    assert [entry.code for entry in other] == [one[2].code, one[0].code]
    assert "has no header" in capfd.readouterr().err


@pytest.mark.parametrize("names", [["asthma", "gout", "name", "term"], ['"floppy', "gout", 'nail 5"']])
def test_no_line_of_a_list_is_taken_for_something_else(names):
    assert [entry.names[0] for entry in read("\n".join(names)).entries] == names


def test_codes_do_not_depend_on_the_order_of_classes():
    classes = [
        f'<owl:Class rdf:about="http://x/onto#{name}"><rdfs:label>a</rdfs:label></owl:Class>'
        for name in ("Type_2", "Ear", "Eye")
    ]
    for order in (classes, classes[::-1]):
        assert {entry.code for entry in read(RDF % "".join(order)).entries} == {
            "onto:Type_2",
            "onto:Ear",
            "onto:Eye",
        }


def test_verdicts_by_other_names_and_a_doubtful_one():
    verdicts = read("code,concept,Decision\n1,C1,reject\n2,C2,\n3,new,yes\n", reader=read_verdicts)
    assert [(own.concept, own.verdict) for own in verdicts] == [("C1", "reject"), ("NEW", "accept")]
    with pytest.raises(InputError, match="line 2: the concept was changed"):
        read("code,concept,verdict,proposed\n1,C2,reject,C1\n", reader=read_verdicts)


def test_a_users_own_columns_do_not_pass_for_a_verdicts(capfd):
    (verdict,) = read("row,code,concept,round,date\n7,1,C1,second,02/01/2025\n", reader=read_verdicts)
    assert (verdict.row, verdict.round, verdict.date) == ("", 0, "")
    assert "line 2: the date '02/01/2025' is not written as" in capfd.readouterr().err


def test_dropped_names_are_counted_and_imports_named(capfd):
    assert read(OBO).dropped == {"related_synonym": 1, "narrow_synonym": 1, "obsolete": 1}
    assert read(OWL).dropped == {"related_synonym": 1, "foreign_synonym": 1, "obsolete": 1}
    assert capfd.readouterr().err.count("imports http://example.org/other.obo") == 2
    assert "small thing" in read(OBO, ["EXACT", "RELATED"]).entries[1].names


def test_related_synonyms_stand_in_only_where_none_is_exact():
    assert "small thing" not in read(OWL, related_if_no_exact=True).entries[1].names
    assert len(read(OWL.replace("Exact", "Related"), related_if_no_exact=True).entries[1].names) == 4


LAUGHS = "".join(f'<!ENTITY e{n + 1} "' + f"&e{n};" * 10 + '">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no terms"),
        ("term\n", "no terms"),
        ("format-version: 1.2\n", "no classes"),
        (RDF % "", "no classes"),
        ("[Term]\nid: X:1\n", "none of its 1 classes has a label"),
        ("[Term]\nid: X:1\nsynonym: bare EXACT []\n", "line 3: the synonym"),
        ('{"graphs": [\n{', "line 2: not valid JSON"),
        ('{"rows": []}', "not OBO Graphs"),
        ('{"graphs": [{"nodes": [{"id": "x", "type": "Klass"}]}]}', "the type 'Klass'"),
        (OWL[:-200], "Is the download complete"),
        ("Prefix(:=<http://x/>)\nOntology()", "robot convert"),
        (OWL.replace(f'"{PURL}">', 'SYSTEM "other.dtd">', 1), "never fetched"),
        (OWL.replace("[<!", f'[<!ENTITY e0 "ha">{LAUGHS}<!', 1), "expands to over"),
        ("a\tb\n1\t2\n", "no column named term"),
        ("code,term\n1,cyst, breast\n", "line 2: 3 fields"),
        ("code,term\n1,\n", "no terms"),
        ("term,preferred\na,perhaps\n", "line 2: preferred"),
        ("code,term,concept\n1,a,C1\n1,b,C2\n", "line 3: 1 has the concept C2"),
        ("term\n" + "x" * 20_001, "line 2: a name of 20,001"),
        ("term\n" + "x" * 2**21, "line 2: over the limit"),
        (gzip.compress(b"a" * 2**27), "expands to more than"),
        (b"PK\x03\x04 broken", "not a readable xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
    ],
)
def test_bad_files_get_their_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "names", "warning"),
    [
        ("Terms\nTerm\nFever\n", ["Fever"], "taken for a title"),
        ("Exported by X, March 2025\nID,Name\nA1,Fever\n", ["Fever"], "taken for a title"),
        ("Terms\nKey,Wording\nA1,Fever\n", ["Key,Wording", "A1,Fever"], "though all hold ','"),
        (
            "Diabetes, type 2\nAnemia, aplastic\nFever\n",
            ["Diabetes, type 2", "Anemia, aplastic", "Fever"],
            "no header",
        ),
        ("term,concept\ncold,C1\ncold,C2\n", ["cold", "cold"], ""),
        (f"_:b <{PURL}p> <{PURL}o> .\n{TURTLE}", ["ear", "ossicle"], ""),
        (f"base <{PURL}>\n{TURTLE}", ["ear", "ossicle"], ""),
    ],
    ids=range(7),
)
def test_doubtful_beginnings(capfd, content, names, warning):
    assert [entry.names[0] for entry in read(content).entries] == names
    assert warning in capfd.readouterr().err


def test_a_broken_ontology_is_not_taken_for_a_list_of_terms(tmp_path):
    (tmp_path / "x.json").write_text("// exported today\n" + json.dumps({"graphs": [GRAPH]}))
    with pytest.raises(InputError, match="named as JSON, but does not start as an ontology does"):
        read_vocabulary(Location.of(tmp_path / "x.json"), IngestSettings())


@given(st.lists(NAMES, min_size=1, max_size=4, unique=True))
def test_any_name_survives_every_format(names):
    def escaped(name):
        return "".join(f"\\{letter}" if letter in '\\"!{}' else letter for letter in name)

    first, *others = names
    synonyms = [{"pred": "hasExactSynonym", "val": name} for name in others]
    tags = "".join(f"<o:hasExactSynonym>{escape(name)}</o:hasExactSynonym>" for name in others)
    files = [
        f"[Term]\nid: X:1\nname: {escaped(first)}\n"
        + "".join(f'synonym: "{escaped(name)}" EXACT []\n' for name in others),
        json.dumps(
            {"graphs": [{"nodes": [{"id": f"{PURL}X_1", "lbl": first, "meta": {"synonyms": synonyms}}]}]}
        ),
        RDF % f'<owl:Class rdf:about="&obo;X_1"><rdfs:label>{escape(first)}</rdfs:label>{tags}</owl:Class>',
        to_tsv(["code", "term"], [["X:1", name] for name in names]),
    ]
    assert [read(file).entries[0].names for file in files] == [names] * 4


MAPPINGS = "#curie_map:\n#  X: http://x/\nsubject_id\tpredicate_id\tobject_id\nX:1\tskos:exactMatch\tX:2\n"
READERS = [
    *((text, None) for text in (OBO, OWL, TURTLE, json.dumps({"graphs": [GRAPH]}), TSV)),
    (MAPPINGS, read_mappings),
    (
        to_alignment([Mapping(Reference("", "http://a/1"), Reference("", "http://b/1"))]).decode(),
        read_mappings,
    ),
    ("code\tconcept\tverdict\n1\tC1\taccept\n", read_verdicts),
]


@pytest.mark.parametrize(("text", "reader"), READERS, ids=range(len(READERS)))
@given(st.floats(0, 1), st.integers(0, 40), st.text('\n\t "\\<>&{}[]:#!,;|a1', max_size=6))
def test_a_damaged_file_is_read_or_refused_with_its_name(text, reader, place, length, insertion):
    at = int(place * len(text))
    try:
        outcome = read(text[:at] + insertion + text[at + length :], reader=reader)
    except InputError as error:
        outcome = error
    assert not isinstance(outcome, InputError) or "my terms" in str(outcome)
