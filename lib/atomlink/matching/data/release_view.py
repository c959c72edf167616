"""A release's atoms as the matcher sees them. What is slow to make stays in the node's cache."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import ReportSettings, Settings
from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.staged_names import atom_names
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, EDGES
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.numeric.arrays import Array
from atomlink.text.habits import Habit, Source, without_habits
from atomlink.text.names import STEMMING, Names, Stemming


@dataclass(frozen=True)
class ReleaseView:
    """Names are numbered as atoms are. A unit is a source concept's atoms; it rarely spans two CUIs."""

    snapshot: Snapshot
    edges: Snapshot
    cache: NodeCache
    stemming: Stemming = STEMMING
    habits: bool = True  # whether each source's are ignored

    @classmethod
    def of(cls, release: Release, settings: Settings) -> "ReleaseView":
        snapshot = release.snapshot(ATOMS)
        return cls(
            snapshot,
            release.companion(snapshot, EDGES),
            NodeCache.of(settings.workers),
            habits=settings.matcher.habits,
        )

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
    def source_of_unit(self) -> Array:
        return np.asarray(self.source.indices)[self.units.label_rows]

    @cached_property
    def concept_of_unit(self) -> Array:
        return np.asarray(self.cui.indices)[self.units.label_rows]

    def concepts(self, without_source: int = NONE) -> Catalog:
        """The CUIs, with every source's edges between them."""
        of_unit = np.where(self.source_of_unit == without_source, NONE, self.concept_of_unit)
        of_atom = np.where(
            np.asarray(self.source.indices) == without_source, NONE, np.asarray(self.cui.indices)
        )
        grouped = self.units.regrouped(of_unit, len(self.cui.dictionary))
        return Catalog(self.names, grouped.preferred, of_atom, grouped.size, grouped.edges)

    def hidden(self, settings: ReportSettings) -> Array:
        """The names that pages must not quote."""
        is_restricted = np.asarray(self.column("restriction_level").fill_null(0)) > 0
        return is_restricted & (not settings.restricted_names)

    def column(self, name: str) -> pa.Array:
        return self.snapshot.read([name])[name].combine_chunks().take(self._order)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.snapshot.read(["atom_id"])["atom_id"].to_numpy())

    @cached_property
    def _without_habits(self) -> Path:
        def write(folder: Path) -> None:
            names, habits = atom_names(self.snapshot, self.cache, self.stemming), []
            sources, units = np.asarray(self.source.indices), np.asarray(self.source_concept.indices)
            for source in range(len(self.source.dictionary)):
                ours, theirs = (np.where(own, units, NONE) for own in (sources == source, sources != source))
                names, found = without_habits(Source(names, ours), Source(names, theirs))
                habits += found
            write_record(folder / "names", names)
            (folder / "habits.json").write_text(json.dumps(list(dict.fromkeys(habits))))

        return self.cache.staged(self.snapshot, self.reading, write)
