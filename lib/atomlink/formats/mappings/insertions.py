"""What `apply` and the next `insert` need of an insertion: the vocabulary, and each code's decision."""

import gzip
import zlib

from pydantic import BaseModel

from atomlink.errors import InputError
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.storage import Location

RECORD = "insertion.json.gz"


class InsertedCode(BaseModel):
    entry: SourceConcept
    concept: str  # a CUI, NEW, or nothing
    new_concept: str
    status: str
    candidates: list[str]


class InsertionRecord(BaseModel):
    format_version: int = 1
    release: str
    atoms: str  # the fingerprint of that release's
    codes: list[InsertedCode]

    def to_bytes(self) -> bytes:
        return gzip.compress(self.model_dump_json().encode(), 6, mtime=0)


def read_insertion(folder: Location) -> InsertionRecord:
    if not (folder.is_folder() and (file := folder / RECORD).is_file()):
        raise InputError(
            f"{folder} has no {RECORD}. Give the --out folder of `atomlink insert`, or run that again."
        )
    try:
        return InsertionRecord.model_validate_json(gzip.decompress(file.read()))
    except (ValueError, OSError, EOFError, zlib.error):
        raise InputError(f"{file} is damaged. Run `atomlink insert` again.") from None
