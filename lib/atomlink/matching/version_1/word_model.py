"""Their words: no habits, and an index of tokens."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.datasets.name_index import index_names
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.features.word_model import NameSearch, WordModel
from atomlink.matching.version_1.token_index import TokenIndex
from atomlink.text.names import Names


@dataclass(frozen=True)
class Version1Words(WordModel):
    is_current: ClassVar[bool] = False

    def view(self, atoms: ReleaseView) -> ReleaseView:
        return replace(super().view(atoms), habits=False)

    def spellings(self, names: Names) -> pa.Array:
        return pc.utf8_lower(names.texts)

    def index(self, names: Names) -> Any:
        return index_names(names, self.encoder, compressed=len(names) > 500_000, probes=16)

    def other_searches(self, names: Names) -> list[NameSearch]:
        return [TokenIndex(names)]
