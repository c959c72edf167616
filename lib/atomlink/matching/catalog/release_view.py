"""A release's atoms as the matcher sees them. What is slow to make stays in the node's cache."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import ReportSettings, Settings
from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.release_vectors import Encode, Workers, release_vectors
from atomlink.datasets.staged_names import atom_names
from atomlink.lake.manifest import ADDED_SOURCES
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, BY_NAME, EDGES, Table
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.sources import Sources
from atomlink.numeric.arrays import Array
from atomlink.numeric.quantised import Quantised
from atomlink.text.free_text import UNTAGGED
from atomlink.text.habits import Habit, Source, without_habits
from atomlink.text.names import STEMMING, Names, Stemming
from atomlink.text.usage import Usage


@dataclass(frozen=True)
class ReleaseView:
    """Names are numbered as atoms are. A unit is a source concept's atoms, and may span several CUIs."""

    snapshot: Snapshot
    edges: Snapshot
    cache: NodeCache
    stemming: Stemming = STEMMING
    habits: bool = True  # whether each source's are ignored
    workers: Workers | None = None  # that share the encoding
    name: str = ""
    companions: Mapping[str, Snapshot] = field(default_factory=dict)  # the other tables of `ingest`

    @classmethod
    def of(cls, release: Release, settings: Settings, workers: int = 1) -> "ReleaseView":
        snapshot = release.snapshot(ATOMS)
        companions = {
            name: release.companion(snapshot, BY_NAME[name]) for name in snapshot.manifest.companion_versions
        }
        return cls(
            snapshot,
            companions[EDGES.name],
            NodeCache.of(settings.workers),
            habits=settings.matcher.habits,
            workers=Workers(workers, settings, release.location),
            name=release.name,
            companions=companions,
        )

    @cached_property
    def untagged(self) -> "ReleaseView":
        """With the names as the index reads them: without tags such as (disorder), but with their habits."""
        return replace(self, stemming=UNTAGGED, habits=False)

    def table(self, table: Table, columns: Sequence[str] = ()) -> pa.Table:
        """One of the companions, which is empty if the release lacks it."""
        stored = self.companions.get(table.name)
        return stored.read(columns or table.schema.names) if stored else table.schema.empty_table()

    def staged(self, options: list[str], write: Callable[[Path], None]) -> Path:
        return self.cache.staged(self.snapshot, options, write)

    def vectors(self, encode: Encode) -> Quantised:
        # A copy without what this one has loaded, as it travels to the workers.
        return release_vectors(partial(getattr, replace(self), "names"), encode, self.cache, self.workers)

    @cached_property
    def names(self) -> Names:
        if not self.habits:
            return atom_names(self.snapshot, self.cache, self.stemming)
        return map_record(self._without_habits / "names", Names)

    @property
    def found_habits(self) -> list[Habit]:
        stored = json.loads((self._without_habits / "habits.json").read_text())
        return [Habit(tuple(words), is_last) for words, is_last in stored]

    @property
    def reading(self) -> list[str]:
        """All that decides `names`, beside the atoms."""
        return [self.stemming.name, *["habits apart"] * self.habits]

    @cached_property
    def cui(self) -> pa.DictionaryArray:
        return self.column("cui").dictionary_encode()

    @cached_property
    def source(self) -> pa.DictionaryArray:
        return self.column("source").dictionary_encode()

    @cached_property
    def source_concept(self) -> pa.DictionaryArray:
        return self.column("source_concept").dictionary_encode()

    @cached_property
    def units(self) -> Catalog:
        """The source concepts, with their sources' hierarchies. No CUI goes into this."""
        known, stored = self.source_concept.dictionary, self.edges.read(["child", "parent"])
        edges = np.array(
            [pc.index_in(column, known).fill_null(NONE).to_numpy() for column in stored.columns], int
        )
        preferred = self.column("preferred").to_numpy(zero_copy_only=False)
        return Catalog(
            self.names,
            preferred,
            np.asarray(self.source_concept.indices),
            len(known),
            edges[:, (edges != NONE).all(0)],
        )

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.units, np.asarray(self.source.indices), np.asarray(self.cui.indices))

    def concepts(self) -> Catalog:
        concepts, added = self.sources.concepts(), self.snapshot.manifest.counts.get(ADDED_SOURCES)
        if not added:
            return concepts
        return replace(concepts, is_added=np.asarray(pc.is_in(self.column("source"), pa.array(added))))

    def usage(self, by_cui: bool = True) -> Usage:
        """What the names show, as synonyms of a CUI or else of a source concept."""

        def write(folder: Path) -> None:
            concepts = self.cui if by_cui else self.source_concept
            write_record(folder, Usage.learn(self.column("text"), np.asarray(concepts.indices)))

        return map_record(self.staged(["usage", str(by_cui)], write), Usage)

    def hidden(self, settings: ReportSettings) -> Array:
        """The names that pages must not quote."""
        is_restricted = np.asarray(self.column("restriction_level").fill_null(0)) > 0
        return is_restricted & (not settings.restricted_names)

    def column(self, name: str) -> pa.Array:
        return self.snapshot.column(name)

    @cached_property
    def _without_habits(self) -> Path:
        def write(folder: Path) -> None:
            names, habits = atom_names(self.snapshot, self.cache, self.stemming), list[Habit]()
            sources, units = np.asarray(self.source.indices), np.asarray(self.source_concept.indices)
            for source in range(len(self.source.dictionary)):
                # Only a source that shows a habit on its own names costs a pass over all of them.
                is_ours = sources == source
                theirs = Source(names, np.where(is_ours, NONE, units))
                if without_habits(Source(names.take(np.flatnonzero(is_ours)), units[is_ours]), theirs)[1]:
                    names, found = without_habits(Source(names, np.where(is_ours, units, NONE)), theirs)
                    habits += found
            write_record(folder / "names", names)
            (folder / "habits.json").write_text(json.dumps(list(dict.fromkeys(habits))))

        return self.staged(self.reading, write)
