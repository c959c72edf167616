"""The most that a file may ask of us. Each lies well above what real vocabularies need."""

from atomlink.errors import InputError

MAX_FILE = 2_000_000_000  # of one that is read whole
MAX_LINE = 1 << 20
MAX_NAME = 20_000  # The UMLS's longest has about 4,000 characters.
MAX_NESTING = 3
MAX_EXPANSION = 200  # Real files shrink at most about 30 times.
MAX_DEPTH = 256  # of XML's elements, as in libxml2
_ALWAYS_ALLOWED = 64 << 20
_BYTES_PER_CELL = 32  # that even an empty one takes in memory


def check_name(name: str, place: object) -> str:
    if len(name) > MAX_NAME:
        raise InputError(f"{place}: a name of {len(name):,} characters, and the limit is {MAX_NAME:,}.")
    return name


def check_size(size: int, place: object) -> None:
    if size > MAX_FILE:
        raise InputError(
            f"{place} is over the limit of {MAX_FILE // 10**9} GB for a table or an ontology. Split it."
        )


def unpacked_limit(packed: int) -> int:
    return max(_ALWAYS_ALLOWED, MAX_EXPANSION * packed)


def check_expansion(packed: int, unpacked: int, place: object) -> None:
    if unpacked > unpacked_limit(packed):
        raise InputError(
            f"{place} expands to more than {MAX_EXPANSION} times its size, which real data does not. "
            "If you trust it, unpack it yourself."
        )


def check_cells(cells: int, packed: int, place: object) -> None:
    """Workbooks and Parquet store empty and repeated cells in next to no space."""
    if cells * _BYTES_PER_CELL > unpacked_limit(packed):
        raise InputError(
            f"{place} spans {cells:,} cells, and the limit for a file of its size is "
            f"{unpacked_limit(packed) // _BYTES_PER_CELL:,}. Delete any stray cell, or save it as CSV."
        )
