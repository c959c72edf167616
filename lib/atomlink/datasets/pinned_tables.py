"""The pinned table versions that a model trains or is tested on."""

from dataclasses import dataclass

from atomlink.datasets.model_inputs import inputs_of
from atomlink.folds import fold_assignments
from atomlink.lake.lineage import derived_table, pinned_table
from atomlink.lake.release import Release, Snapshot, read_words
from atomlink.lake.schemas import ATOMS, EDGES, PAIRS, VOCABULARY
from atomlink.model_store import ModelCard
from atomlink.models.interface import Model


@dataclass(frozen=True)
class PinnedTables:
    """All made from the same atoms. Only models that read words have a vocabulary."""

    atoms: Snapshot
    edges: Snapshot
    pairs: Snapshot
    features: Snapshot  # for other models, the atoms
    vocabulary: Snapshot | None
    folds: Snapshot | None  # of the concepts; none under folds by pair

    @classmethod
    def current(cls, release: Release, model: Model) -> "PinnedTables":
        atoms = release.snapshot(ATOMS)
        derived = (derived_table(release, table, atoms) for table in (PAIRS, *inputs_of(model).tables[:1]))
        return cls._of(release, atoms, *derived)

    @classmethod
    def trained_on(cls, release: Release, card: ModelCard) -> "PinnedTables | None":
        """The versions that a model was trained on, if the release still has them."""
        needed = ATOMS, PAIRS, *inputs_of(card.kind).tables[:1]
        found = [pinned_table(release, table, card.tables.get(table.name)) for table in needed]
        return cls._of(release, *filter(None, found)) if all(found) else None

    @classmethod
    def _of(
        cls, release: Release, atoms: Snapshot, pairs: Snapshot, features: Snapshot | None = None
    ) -> "PinnedTables":
        vocabulary = release.companion(features, VOCABULARY) if features else None
        return cls(
            atoms,
            release.companion(atoms, EDGES),
            pairs,
            features or atoms,
            vocabulary,
            fold_assignments(release, pairs),
        )

    @property
    def ratio(self) -> int:
        return self.pairs.manifest.recipe.settings["ratio"]

    @property
    def tokenizer(self) -> str:
        return self.atoms.manifest.recipe.settings["tokenizer"]

    def words(self) -> list[str]:
        return read_words(self.vocabulary) if self.vocabulary else []
