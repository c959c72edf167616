import gzip
import tempfile
from itertools import pairwise
from pathlib import Path
from string import ascii_lowercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.errors import InputError
from atomlink.formats import rrf
from atomlink.storage import Location
from releases import atom

NAMES = st.lists(st.text('aö€😷" \\,', min_size=1, max_size=6), min_size=1, max_size=8)


def table_of(names, newline="\n"):
    return "".join(atom(f"A{index}", "C1", name) + newline for index, name in enumerate(names)).encode()


def read(folder, piece_bytes=1 << 20):
    names, faults = [], []
    for piece in rrf.pieces(rrf.find_tables(Location.of(folder))["MRCONSO"], piece_bytes):
        for rows, bad_rows in rrf.read_piece(piece, ["STR"]):
            names += rows["STR"].to_pylist()
            faults += [(piece.file.name, rrf.first_line(piece) + bad.index, bad.problem) for bad in bad_rows]
    return names, faults


@given(NAMES, st.data(), st.booleans(), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.integers(7, 300))
def test_parts_and_pieces_may_be_cut_anywhere(names, data, compressed, newline, last_newline, piece_bytes):
    content = table_of(names, newline).removesuffix(b"" if last_newline else newline.encode())
    cuts = sorted(data.draw(st.lists(st.integers(0, len(content)), max_size=6)))
    with tempfile.TemporaryDirectory() as folder:
        for letter, (start, end) in zip(ascii_lowercase, pairwise([0, *cuts, len(content)]), strict=False):
            part = gzip.compress(content[start:end]) if compressed else content[start:end]
            Path(folder, f"MRCONSO.RRF.a{letter}{'.gz' * compressed}").write_bytes(part)
        assert read(folder, piece_bytes) == (names, [])


def test_a_row_cut_inside_a_character(tmp_path):
    content = b"\xef\xbb\xbf" + table_of(["Sjögren", '"floppy', "NA"])
    cut = content.index("ö".encode()) + 1
    (tmp_path / "MRCONSO.RRF.aa.gz").write_bytes(gzip.compress(content[:cut]))
    (tmp_path / "MRCONSO.RRF.ab.gz").write_bytes(gzip.compress(content[cut:]))
    assert read(tmp_path) == (["Sjögren", '"floppy', "NA"], [])


@pytest.mark.parametrize("piece_bytes", [10, 47, 1000])
def test_bad_rows_have_their_line_numbers(tmp_path, piece_bytes):
    lines = [
        table_of(["a"]),
        b"C1|ENG|\n",
        b"\n",
        table_of(["b|c"]),
        table_of(["é"]).replace("é".encode(), b"\xe9"),
    ]
    (tmp_path / "MRCONSO.RRF").write_bytes(b"".join(lines) + atom("A9", "", "d").encode())
    problems = [
        (2, "2 fields, expected 18"),
        (4, "19 fields, expected 18"),
        (5, "not valid UTF-8"),
        (6, "CUI is empty"),
    ]
    assert read(tmp_path, piece_bytes) == (["a"], [("MRCONSO.RRF", *problem) for problem in problems])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no MRCONSO.RRF in"),
        ({"MRCONSO.RRF.aa.gz": b"", "MRCONSO.RRF.ac.gz": b""}, "MRCONSO.RRF.ab.gz is missing"),
        ({"MRCONSO.RRF.gz": gzip.compress(table_of(["a"] * 9))[:-12]}, "MRCONSO.RRF.gz cannot be read"),
        ({"MRCONSO.RRF": table_of(["a"]).decode().encode("utf-16")}, "UTF-16"),
        ({"MRCONSO.RRF": b"x" * 2_000_000}, "line of over"),
    ],
)
def test_unreadable_tables(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path, 1 << 30)


def test_an_archive_beside_its_unpacked_file_is_read_once(tmp_path):
    (tmp_path / "MRCONSO.RRF").write_bytes(table_of(["a"]))
    (tmp_path / "MRCONSO.RRF.gz").write_bytes(gzip.compress(table_of(["a"])))
    assert read(tmp_path) == read(tmp_path / "MRCONSO.RRF") == (["a"], [])
