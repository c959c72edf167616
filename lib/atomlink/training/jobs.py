"""What the driver hands to its workers. Needs no TensorFlow until a job runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from atomlink.config import Settings, WorkerSettings
from atomlink.errors import InputError
from atomlink.formats.pair_files import PairFile
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, FEATURES, PAIRS, VECTORS, VOCABULARY
from atomlink.storage import Location
from atomlink.training.model_folder import ModelCard, TableVersion

if TYPE_CHECKING:
    from atomlink.training.ranks import Ranks


class Job(Protocol):
    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Tables:
    """Pinned versions of a release's tables, all made from the same atoms."""

    atoms: Snapshot
    pairs: Snapshot
    features: Snapshot
    vocabulary: Snapshot

    @classmethod
    def current(cls, release: Release) -> "Tables":
        atoms = release.snapshot(ATOMS)
        pairs, features = release.derived(PAIRS, atoms), release.derived(FEATURES, atoms)
        return cls(atoms, pairs, features, release.companion(features, VOCABULARY))

    @classmethod
    def trained_on(cls, release: Release, card: ModelCard) -> "Tables | None":
        """The versions that a model was trained on, if the release still has them."""
        found = []
        for table in (ATOMS, PAIRS, FEATURES):
            pinned = card.tables[table.name]
            candidates = (release.find(table, version) for version in (None, pinned.version))
            snapshot = next((s for s in candidates if s and s.fingerprint == pinned.fingerprint), None)
            if snapshot is None or not release.is_intact(snapshot):
                return None
            found.append(snapshot)
        atoms, pairs, features = found
        return cls(atoms, pairs, features, release.companion(features, VOCABULARY))

    @property
    def ratio(self) -> int:
        return self.pairs.manifest.recipe.settings["ratio"]


@dataclass(frozen=True)
class TrainJob:
    tables: Tables
    vectors: Snapshot
    card: ModelCard
    out: Location

    @classmethod
    def plan(cls, release: Release, settings: Settings, out: Location) -> "TrainJob":
        tables = Tables.current(release)
        vectors = release.derived(VECTORS, tables.features)
        if settings.train.ratio > tables.ratio:
            raise InputError(
                f"train.ratio is {settings.train.ratio}, but the pairs table has a ratio of {tables.ratio}. "
                f"Run `atomlink pairs --set pairs.ratio={settings.train.ratio}`."
            )
        train = settings.train.model_copy(update={"ratio": settings.train.ratio or tables.ratio})
        model = settings.model.model_copy(update={"context": []} if settings.model.name == "lstm" else {})
        snapshots = tables.atoms, tables.pairs, tables.features, vectors
        recipe = Recipe(
            stage="train",
            inputs={snapshot.table.name: snapshot.fingerprint for snapshot in snapshots},
            settings={"seed": settings.seed}
            | model.model_dump()
            | train.model_dump(exclude={"checkpoint_seconds"}),
        )
        card = ModelCard(
            fingerprint=recipe.fingerprint,
            model=model,
            train=train,
            seed=settings.seed,
            tokenizer=tables.atoms.manifest.recipe.settings["tokenizer"],
            name_words=tables.features.manifest.recipe.settings["name_words"],
            context_words=tables.features.manifest.recipe.settings["context_words"],
            vectors_origin=vectors.manifest.counts["origin"],
            release=release.name,
            tables={
                s.table.name: TableVersion(version=s.version, fingerprint=s.fingerprint) for s in snapshots
            },
        )
        return cls(tables, vectors, card, out)

    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]:
        from atomlink.training.loop import Run

        return Run(self, ranks, workers).finish()


@dataclass(frozen=True)
class EvaluateJob:
    model: Location
    test: Tables | PairFile

    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]:
        from atomlink.training import assessment

        if isinstance(self.test, PairFile):
            return assessment.on_file(self.model, self.test, ranks)
        return assessment.on_lake(self.model, self.test, ranks, workers)
