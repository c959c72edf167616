import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.errors import InputError
from atomlink.formats.curies import concept_identity, table_identity
from atomlink.formats.mappings.oaei import read_mappings, to_alignment
from atomlink.formats.mappings.sssom import Mapping, Reference, read_sssom, to_sssom
from atomlink.storage import Location
from releases import validate_sssom

MAPPINGS = [
    Mapping(
        Reference(*table_identity("any", "LOCAL:1"), 'a "name"\twith # marks'),
        Reference(*concept_identity("C0000001")),
        0.9,
    ),
    Mapping(Reference(*table_identity("my list", "007 b")), None),
    Mapping(
        Reference("X:1", "http://one.example/X_1"),
        Reference("X:1", "http://two.example/a&b#X_1"),
        is_rejected=True,
    ),
]


def saved(folder, content):
    (folder / "m.sssom.tsv").write_bytes(content)
    return Location.of(folder / "m.sssom.tsv")


def ends(mappings):
    return [(m.subject.iri, m.object and m.object.iri, m.is_rejected) for m in mappings]


def test_the_writer_declares_every_prefix_and_loses_no_row(tmp_path):
    file = saved(tmp_path, to_sssom(MAPPINGS))
    assert set(validate_sssom(tmp_path / file.name)["object_id"]) == {
        "UMLS:C0000001",
        "sssom:NoTermFound",
        "X2:1",
    }
    assert ends(read_sssom(file)[0]) == ends(MAPPINGS)


def test_a_spreadsheets_padding_and_other_predicates(tmp_path):
    text = '#curie_map:,,\n"#  X: http://x/",,\nSubject_ID,predicate_id,object_id\nX:1,skos:exactMatch,Y:2\nX:1,skos:broadMatch,Y:3\n'
    mappings, others = read_sssom(saved(tmp_path, text.encode("utf-16")))
    assert ([(m.subject.iri, m.object.curie) for m in mappings], others) == ([("http://x/1", "Y:2")], 1)
    with pytest.raises(InputError, match="line 4: subject_id"):
        read_sssom(saved(tmp_path, text.replace("Y:2", "").encode()))


def test_oaei_files_keep_full_iris(tmp_path):
    found = read_mappings(saved(tmp_path, to_alignment(MAPPINGS)))
    assert [end[:2] for end in ends(found)] == [end[:2] for end in ends(MAPPINGS) if end[1]]


@given(st.lists(st.tuples(*[st.text(st.characters(exclude_categories=["C"]), min_size=1)] * 2), max_size=4))
def test_any_source_and_code_make_a_row(tmp_path_factory, codes):
    mappings = [Mapping(Reference(*table_identity(*code), code[1]), None) for code in codes]
    assert ends(read_sssom(saved(tmp_path_factory.getbasetemp(), to_sssom(mappings)))[0]) == ends(mappings)
