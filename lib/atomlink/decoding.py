"""Bytes to characters."""

import codecs
import re

_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xc5\xce\xcf][\x80-\xbf]|[\xe2\xef][\x80-\xbf]{2}")


def decode_text(data: bytes) -> str:
    """The text of a file from an editor or a spreadsheet: UTF-8, UTF-16, or else Windows-1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        if _UTF8_SEQUENCE.search(data):
            raise  # Damaged UTF-8: another encoding would garble its good characters.
        return data.decode("cp1252")
