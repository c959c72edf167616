"""Training on a release's pairs, or on a file's. Needs no TensorFlow until a job runs."""

from dataclasses import dataclass

import numpy as np

from atomlink.config import Settings, VectorSettings, WorkerSettings
from atomlink.errors import InputError
from atomlink.formats.pair_files import PairFile
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import VECTORS
from atomlink.models.inputs import one_hot_bytes
from atomlink.storage import Location
from atomlink.text import TOKENIZERS
from atomlink.training.material import Course, Material
from atomlink.training.model_folder import ModelCard, TableVersion, load_model, read_card
from atomlink.training.staging import NodeCache
from atomlink.training.stream import Folds, PairList, Split
from atomlink.training.tables import Tables
from atomlink.training.terms import encode_terms

_VALIDATE_ONE_IN = 10
_LEAST_STEPS, _LEAST_BATCH = 40, 32


@dataclass(frozen=True)
class TrainJob(Course):
    tables: Tables
    vectors: Snapshot | None
    start: Location | None

    @classmethod
    def plan(
        cls, release: Release, settings: Settings, out: Location, start: Location | None = None
    ) -> "TrainJob":
        tables, earlier = Tables.current(release, settings.model), read_card(start) if start else None
        if settings.train.ratio > tables.ratio:
            raise InputError(
                f"train.ratio is {settings.train.ratio}, but the pairs table has a ratio of {tables.ratio}. "
                f"Run `atomlink pairs --set pairs.ratio={settings.train.ratio}`."
            )
        snapshots, vectors, known = [tables.atoms, tables.pairs], None, {}
        if settings.model.reads_words:
            snapshots.append(tables.features)
            known = {
                key: tables.features.manifest.recipe.settings[key] for key in ("name_words", "context_words")
            }
            if earlier:
                known["vectors_origin"] = earlier.vectors_origin
            else:
                snapshots.append(vectors := release.derived(VECTORS, tables.features))
                known["vectors_origin"] = vectors.manifest.counts["origin"]
        card = ModelCard.plan(
            settings.changed("train", ratio=settings.train.ratio or tables.ratio),
            {snapshot.table.name: snapshot.fingerprint for snapshot in snapshots},
            earlier,
            tokenizer=tables.tokenizer,
            release=release.name,
            tables={
                s.table.name: TableVersion(version=s.version, fingerprint=s.fingerprint) for s in snapshots
            },
            **known,
        )
        return cls(card, out, tables, vectors, start)

    def material(self, workers: WorkerSettings) -> Material:
        folds, cache = Folds.of(self.card.train), NodeCache.of(workers)
        training = self._split("training", folds.train)
        validation = self._split("validation", folds.validation) if folds.validation else None
        features, weights = cache.features(self.tables.features, self.card.model), None
        if self.start:
            earlier = load_model(self.start)
            vectors, weights = earlier.vectors_for(self.tables.words()), earlier.weights
        else:
            vectors = cache.vectors(self.vectors) if self.vectors else one_hot_bytes()
        return Material(training, validation, features, vectors, self.tables.words, weights)

    def _split(self, role: str, folds: tuple[int, ...]) -> Split:
        split = Split(self.tables.pairs, folds, self.card.train.ratio)
        if not (split.positives and split.negatives):
            raise InputError(
                f"The {role} folds of {self.tables.pairs.location} have no "
                f"{'negatives' if split.positives else 'positives'}. "
                "The release is too small, or pairs.min_jaccard too high."
            )
        return split


@dataclass(frozen=True)
class FileJob(Course):
    pairs: PairFile
    vectors: VectorSettings
    vectors_file: Location | None
    start: Location | None

    @classmethod
    def plan(
        cls,
        pairs: PairFile,
        settings: Settings,
        out: Location,
        start: Location | None,
        vectors_file: Location | None,
    ) -> "FileJob":
        earlier, inputs, origin = read_card(start) if start else None, {"pairs": pairs.fingerprint}, "none"
        if settings.model.reads_words and earlier:
            origin = earlier.vectors_origin
        elif settings.model.reads_words:
            origin = vectors_file.name if vectors_file else "trained on the pairs"
            inputs["vectors"] = (
                vectors_file.checksum() if vectors_file else settings.vectors.model_dump_json()
            )
        card = ModelCard.plan(
            for_few_pairs(settings, len(pairs.labels)), inputs, earlier, vectors_origin=origin
        )
        return cls(card, out, pairs, settings.vectors, vectors_file, start)

    def material(self, workers: WorkerSettings) -> Material:
        terms, left, right = self.pairs.numbered()
        encoded, earlier = encode_terms(terms, self.card), load_model(self.start) if self.start else None
        words, features = encoded.words, encoded.features
        if earlier:
            # The file's words come first, as its features number them, and the model forgets none.
            words = list(dict.fromkeys(words + earlier.words))
            vectors = earlier.vectors_for(words)
        elif self.card.model.reads_words:
            from atomlink.features.vectors import vectors_for_names

            names = [TOKENIZERS[self.card.tokenizer](term.text) for term in terms]
            vectors = vectors_for_names(names, words, self.vectors_file, self.vectors, self.card.seed)
        else:
            vectors = one_hot_bytes()
        rows = np.random.default_rng(self.card.seed).permutation(
            np.column_stack([left, right, self.pairs.labels])
        )
        validates = np.zeros(len(rows), bool)
        for label in (0, 1) if self.card.train.validation else ():
            validates[np.flatnonzero(rows[:, 2] == label)[1::_VALIDATE_ONE_IN]] = True
        validation = PairList(rows[validates]) if validates.any() else None
        weights = earlier.weights if earlier else None
        return Material(PairList(rows[~validates]), validation, features, vectors, lambda: words, weights)


def for_few_pairs(settings: Settings, pairs: int) -> Settings:
    """Batches small enough that an epoch over a short file still has some steps."""
    return settings.changed(
        "train", batch_size=min(settings.train.batch_size, max(_LEAST_BATCH, pairs // _LEAST_STEPS))
    )
