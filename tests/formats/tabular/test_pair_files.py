import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.errors import InputError
from atomlink.formats.tabular.pair_files import read_pairs
from atomlink.storage import Location

ROWS = [("Sjögren syndrome", "sicca, primary", 1), ('ear "bone"', "NA", 0), ("a;b", "x|y", 1)]


def saved(separator="\t", header=("left", "right", "label"), labels=("0", "1"), **dialect):
    text = io.StringIO()
    rows = [(left, right, labels[label]) for left, right, label in ROWS]
    csv.writer(text, delimiter=separator, **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def read(tmp_path, content, labelled=True):
    (tmp_path / "pairs").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_pairs(Location.of(tmp_path / "pairs"), labelled)


@pytest.mark.parametrize(
    "content",
    [
        *(
            saved(separator, header)
            for separator in "\t,;|"
            for header in (None, ("Left ", "RIGHT", "Label"))
        ),
        saved(",", quoting=csv.QUOTE_ALL),
        saved(labels=("No", "YES")),
        saved(labels=("0,00", "1.0E+00")),
        saved(header=("Term 1", "Term 2", "label")),
        saved(lineterminator="\r"),
        "My pairs\n\n" + saved(",") + ",,\n\n",
        "sep=;\r\n" + saved(";"),
        saved().encode("utf-16"),
        saved().encode("cp1252"),
        gzip.compress(saved().encode("utf-8-sig")),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    pairs = read(tmp_path, content)
    assert [
        (a.text, b.text, c) for a, b, c in zip(pairs.left, pairs.right, pairs.labels, strict=True)
    ] == ROWS


@pytest.mark.parametrize(
    ("content", "lefts"),
    [
        ('"floppy\tinfant\nb\tc\ndisk 5"\td\n', ['"floppy', "b", 'disk 5"']),
        ('"floppy,a,1\nx,y,1\nsize 5",b,0\n', ['"floppy', "x", 'size 5"']),
        ('foo\t"floppy\nbar\tdisk 5"\n', ["foo", "bar"]),
        ('"Pain;abdominal",abdominal pain\n', ["Pain;abdominal"]),
        ('"two\nlines",b\nc,d\n', ["two\nlines", "c"]),
        ('a,"b, c\nd",1\ne,f,0\n', ["a", "e"]),
        ('a,"b,1\nc",d,0\n', ["a", 'c"']),
        ("a\tb\nLeft\tRight\nc\td\n", ["a", "Left", "c"]),
    ],
)
def test_no_row_is_swallowed_or_misread(tmp_path, content, lefts):
    assert [term.text for term in read(tmp_path, content, labelled=False).left] == lefts


NAMES = (
    st.lists(st.sampled_from([*"a1 ,;|\t\"'#=", "Sjögren"]), min_size=1, max_size=8)
    .map("".join)
    .filter(lambda name: name == name.strip())
)


@given(
    st.lists(st.tuples(NAMES, NAMES, st.integers(0, 1)), min_size=1, max_size=6),
    st.sampled_from("\t,;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_whatever_a_csv_writer_saves_is_read_back(tmp_path_factory, rows, separator, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("left", "right", "label"), *rows])
    pairs = read(tmp_path_factory.mktemp("pairs"), text.getvalue().encode(encoding))
    assert [
        (a.text, b.text, c) for a, b, c in zip(pairs.left, pairs.right, pairs.labels, strict=True)
    ] == rows


def test_doubtful_rows_are_read_with_a_warning(tmp_path, capfd):
    assert len(read(tmp_path, 'left,right,label\n"floppy,a,1\nTotal,,1\n').labels) == 2
    stray, empty, _ = capfd.readouterr().err.splitlines()
    assert "from line 2, have a quote mark" in stray
    assert "from line 3, have an empty name" in empty


def test_context_columns(tmp_path):
    pairs = read(tmp_path, "id,right,left,left_synonyms\n7,b,a,c|d e\n", labelled=False)
    assert pairs.has_context
    assert (pairs.left[0].text, pairs.left[0].context[0], pairs.right[0].context[0]) == (
        "a",
        ("c", "d e"),
        (),
    )


@pytest.mark.parametrize(
    ("content", "labelled", "message"),
    [
        ("", False, "is empty"),
        ("left,right\na,b\n", True, "no label column"),
        ("left,right,label\na,b,1\na,b,maybe\n", True, "line 3: the label is 'maybe'"),
        ("left,right\na,b\na,b,c\n", False, "line 3: 3 fields"),
        ("a\tb\nc\td\ne\n", False, "line 3: 1 field"),
        ("a,b\ntumor, benign,c\n", False, "line 2: the label is 'c'"),
        (b"PK\x03\x04", False, "workbook"),
    ],
)
def test_bad_files(tmp_path, content, labelled, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, labelled)
