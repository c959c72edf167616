"""Bytes to characters."""

import chardet

# Latin code pages cannot be told apart in a list of English names, so only the commonest is among these.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "gb18030",
    "shift_jis",
)


def encoding_of(data: bytes) -> str:
    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
