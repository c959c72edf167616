"""Whole files that fit in memory, gzipped or not."""

import gzip
import io
import re
import zlib
from functools import lru_cache

from atomlink.console import warn
from atomlink.decoding import encoding_of
from atomlink.errors import InputError
from atomlink.formats.limits import MAX_FILE, MAX_LINE, check_expansion, check_size, unpacked_limit
from atomlink.formats.table_files import options_of
from atomlink.storage import Location

ZIP_MAGIC, OLD_WORKBOOK_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NOT_ASCII = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")
_WEB_PAGE = re.compile(r"\s*(<!doctype html|<html|<table|<meta)", re.IGNORECASE)


def is_gzip(file: Location) -> bool:
    with file.open() as stream:
        return bool(stream.read(2) == b"\x1f\x8b")


def read_bytes(file: Location) -> bytes:
    check_size(file.info().size or 0, file)
    data = file.read()
    if not is_gzip(file):
        return data
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(min(unpacked_limit(len(data)), MAX_FILE) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file} is not a complete gzip file: {error}.") from None
    check_expansion(len(data), len(unpacked), file)
    check_size(len(unpacked), file)
    return unpacked


def to_text(data: bytes, file: Location) -> str:
    stated, remedy = (
        options_of(file).encoding,
        "Save the file as UTF-8, or give its --encoding, such as cp1250.",
    )
    if stated and not options_of(file).must_fit and encoding_of(data).lower().startswith("utf"):
        stated = ""  # It was meant for another file.
    try:
        text = data.decode(encoding := stated or encoding_of(data)).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding: there is no encoding {stated}. Try one such as cp1250.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: not valid text, or not a text file. {remedy}") from None
    if "\0" in text:
        raise InputError(f"{file} is not a text file.")
    if _WEB_PAGE.match(text):
        raise InputError(f"{file} is an HTML page. If it holds a table, save that as xlsx or CSV.")
    if not stated and not encoding.lower().startswith("utf") and (found := _NOT_ASCII.search(text)):
        if not encoding.endswith("1252"):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"{file}, line {line}: this may be {found[0]!r}, in {encoding}. {remedy}")
        _warn_once(
            f"{file.name} is read as Windows-1252, as in {found[0]!r}. If that is wrong, give --encoding."
        )
    return text


def to_lines(text: str, file: Location) -> list[str]:
    """With their line ends, of any of the three kinds."""
    lines = io.StringIO(text, newline="").readlines()
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise InputError(f"{file}, line {number}: over the limit of {MAX_LINE:,} characters.")
    return lines


_warn_once = lru_cache(1)(warn)  # A file is decoded again by the reader that it turns out to need.
