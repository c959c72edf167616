"""The pinned table versions that a model trains or is tested on."""

from dataclasses import dataclass

from atomlink.config import ModelSettings
from atomlink.lake.release import Release, Snapshot, read_words
from atomlink.lake.schemas import ATOMS, EDGES, FEATURES, PAIRS, VOCABULARY
from atomlink.training.model_folder import ModelCard


@dataclass(frozen=True)
class Tables:
    """All made from the same atoms. Only models that read words have a vocabulary."""

    atoms: Snapshot
    edges: Snapshot
    pairs: Snapshot
    features: Snapshot  # for other models, the atoms
    vocabulary: Snapshot | None

    @classmethod
    def current(cls, release: Release, model: ModelSettings) -> "Tables":
        atoms = release.snapshot(ATOMS)
        pairs = release.derived(PAIRS, atoms)
        return cls._of(release, atoms, pairs, release.derived(FEATURES, atoms) if model.reads_words else None)

    @classmethod
    def trained_on(cls, release: Release, card: ModelCard) -> "Tables | None":
        """The versions that a model was trained on, if the release still has them."""
        found = []
        for table in (ATOMS, PAIRS, *[FEATURES] * card.model.reads_words):
            if not (pinned := card.tables.get(table.name)):
                return None
            candidates = (release.find(table, version) for version in (None, pinned.version))
            snapshot = next((s for s in candidates if s and s.fingerprint == pinned.fingerprint), None)
            if snapshot is None or not release.is_intact(snapshot):
                return None
            found.append(snapshot)
        return cls._of(release, *found)

    @classmethod
    def _of(
        cls, release: Release, atoms: Snapshot, pairs: Snapshot, features: Snapshot | None = None
    ) -> "Tables":
        vocabulary = release.companion(features, VOCABULARY) if features else None
        return cls(atoms, release.companion(atoms, EDGES), pairs, features or atoms, vocabulary)

    @property
    def ratio(self) -> int:
        return self.pairs.manifest.recipe.settings["ratio"]

    @property
    def tokenizer(self) -> str:
        return self.atoms.manifest.recipe.settings["tokenizer"]

    def words(self) -> list[str]:
        return read_words(self.vocabulary) if self.vocabulary else []
