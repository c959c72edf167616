"""Whole files that fit in memory, gzipped or not."""

import gzip
import io
import zlib

from atomlink.decoding import decode_text
from atomlink.errors import InputError
from atomlink.formats.limits import MAX_LINE, check_expansion, unpacked_limit
from atomlink.formats.table_files import options_of
from atomlink.storage import Location

ZIP_MAGIC, GZIP_MAGIC, OLD_WORKBOOK_MAGIC = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"


def read_bytes(file: Location) -> bytes:
    data = file.read()
    if not data.startswith(GZIP_MAGIC):
        return data
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(unpacked_limit(len(data)) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file} is not a complete gzip file: {error}.") from None
    check_expansion(len(data), len(unpacked), file)
    return unpacked


def to_text(data: bytes, file: Location) -> str:
    try:
        encoding = options_of(file).encoding
        text = data.decode(encoding).removeprefix("\ufeff") if encoding else decode_text(data)
    except LookupError:
        raise InputError(f"--encoding: there is no encoding {encoding}. Try one such as cp1250.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{file}, line {line}: not valid text. Save the file as UTF-8, or give its --encoding."
        ) from None
    if "\0" in text:
        raise InputError(f"{file} is not a text file.")
    return text


def to_lines(text: str, file: Location) -> list[str]:
    """With their line ends, of any of the three kinds."""
    lines = io.StringIO(text, newline="").readlines()
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise InputError(f"{file}, line {number}: over the limit of {MAX_LINE:,} characters.")
    return lines
