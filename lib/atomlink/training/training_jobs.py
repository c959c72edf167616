"""Training on a release's pairs, or on a file's. Needs no TensorFlow until a job runs."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from atomlink.config import Settings, VectorSettings, WorkerSettings
from atomlink.datasets.model_inputs import inputs_of
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pair_stream import PairList, Split
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.datasets.staged_names import atom_names
from atomlink.distributed.ranks import Ranks
from atomlink.errors import InputError
from atomlink.folds import Folds, assigned_folds, may_have_seen, validation_rows
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.lake.lineage import derived_table, is_current, is_made_from
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import VECTORS
from atomlink.model_store import NO_VECTORS, ModelCard, find_card, load_model, read_card
from atomlink.models.registry import model_of
from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.pair_head import PairHead
from atomlink.numeric.arrays import Array
from atomlink.storage import Location
from atomlink.text.tokens import TOKENIZERS
from atomlink.training.starting_weights import WordVectors, starting_weights
from atomlink.training.training_data import Concepts, TrainingData

if TYPE_CHECKING:
    from atomlink.training.trainer import Trainer

_LEAST_STEPS, _LEAST_BATCH = 40, 32
_VALIDATE_ONE_IN, _LEAST_VALIDATED = 5, 10_000
_HEAD_PAIRS = 400_000  # at most
_ONE_IN_FOR_HEAD, _ONE_IN_OF_FILE = 3, 10  # of a file's pairs validate: more where a head learns from them


@dataclass(frozen=True)
class TrainingJob:
    """Trains the model on `card`, and stores it in `out`."""

    card: ModelCard
    out: Location

    def data(self, ranks: Ranks, workers: WorkerSettings) -> TrainingData:
        raise NotImplementedError

    def trainer(self, ranks: Ranks, workers: WorkerSettings) -> "Trainer":
        from atomlink.training.trainer import Trainer

        return Trainer(self.card, self.out, self.data(ranks, workers), ranks)

    def run(self, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
        return self.trainer(ranks, workers).finish()


@dataclass(frozen=True)
class LakeJob(TrainingJob):
    tables: PinnedTables
    vectors: Snapshot | None
    start: Location | None

    @classmethod
    def plan(
        cls, release: Release, settings: Settings, out: Location, start: Location | None = None
    ) -> "LakeJob":
        model = model_of(settings.model)
        tables, earlier = PinnedTables.current(release, model), read_card(start) if start else None
        if settings.train.ratio > tables.ratio:
            raise InputError(
                f"train.ratio is {settings.train.ratio}, but the pairs table has a ratio of {tables.ratio}. "
                f"Run `atomlink pairs --set pairs.ratio={settings.train.ratio}`."
            )
        snapshots, vectors, known = [tables.atoms, tables.pairs], None, {}
        if inputs_of(model).tables:
            snapshots.append(tables.features)
            known = {
                key: tables.features.manifest.recipe.settings[key] for key in ("name_words", "context_words")
            }
            if earlier:
                known["vectors_origin"] = earlier.vectors_origin
            elif VECTORS in inputs_of(model).tables or _has_vectors_from_a_file(release, tables):
                snapshots.append(vectors := derived_table(release, VECTORS, tables.features))
                known["vectors_origin"] = vectors.manifest.counts["origin"]
        counts, limit = tables.pairs.manifest.counts, settings.train.epoch_pairs
        is_asked, is_encoder = "epoch_pairs" in settings.train.model_fields_set, model.reads == "subwords"
        ratio = settings.train.ratio or min(tables.ratio, model.training_ratio or tables.ratio)
        is_sampled = (
            (is_asked or not is_encoder)  # The encoder's budget bounds its work.
            and 0 < limit < counts["positives"] + counts["negatives"]
            and limit < len(Split(tables.pairs, Folds.of(settings.train).train, 0 if is_encoder else ratio))
        )
        if is_encoder and not settings.train.batch_size:
            synonyms = counts["folds"]["positives"]
            settings = for_few_pairs(settings, sum(synonyms[fold] for fold in Folds.of(settings.train).train))
        card_of = partial(
            ModelCard.plan,
            settings
            if model.training_ratio or is_encoder
            else settings.changed("train", ratio=settings.train.ratio or tables.ratio),
            {snapshot.table.name: snapshot.fingerprint for snapshot in snapshots},
            earlier,
            tokenizer=tables.tokenizer,
            release=release.name,
            tables={snapshot.table.name: snapshot.pin for snapshot in snapshots},
            **known,
        )
        # A model that has learned from all the pairs is not replaced by one of a sample unasked.
        if is_sampled and not is_asked:
            is_sampled = not is_current(find_card(out), card_of(is_sampled=False))
        card = card_of(is_sampled=is_sampled)
        if earlier and may_have_seen(earlier, card.train.fold, release, tables.atoms, tables.pairs):
            card = card.model_copy(update={"start_saw_test_fold": True})
        return cls(card, out, tables, vectors, start)

    def data(self, ranks: Ranks, workers: WorkerSettings) -> TrainingData:
        cache = NodeCache.of(workers)
        inputs, earlier = inputs_of(self.card.kind), load_model(self.start) if self.start else None
        vectors = (
            cache.vectors(self.vectors) if self.vectors else inputs.vectors(earlier, self.tables.words())
        )
        features = inputs.of_atoms(self.tables, self.card, cache)
        weights = earlier.weights if earlier else None
        folds, limit = Folds.of(self.card.train), self.card.train.epoch_pairs
        ratio, split = self.card.train.ratio or self.tables.ratio, partial(self._split, ranks)
        if not isinstance(features, SubwordFeatures):
            fewer = self.card.train.ratio or min(ratio, self.card.kind.training_ratio)
            some = limit and max(limit // _VALIDATE_ONE_IN, _LEAST_VALIDATED)
            training = split("training", folds.train, fewer, limit)
            validation = split("validation", folds.validation, ratio, some) if folds.validation else None
            return TrainingData(training, validation, features, vectors, self.tables.words, weights)
        weights = weights or starting_weights(
            atom_names(self.tables.atoms, cache),
            self.card.model,
            self._by_word(vectors) if self.vectors else None,
        )
        role = "validation" if folds.validation else "training"
        synonyms = split("training", folds.train, 0, limit)
        head_pairs = split(role, folds.validation or folds.train, ratio, _HEAD_PAIRS)
        validation = head_pairs if folds.validation else None
        return TrainingData(
            synonyms, validation, features, NO_VECTORS, list, weights, self._concepts(folds), head_pairs
        )

    def _by_word(self, vectors: Array) -> WordVectors:
        """A word that the release's tokenizer does not make gets the mean."""
        row_of = {word: row for row, word in enumerate(self.tables.words())}
        padded = np.vstack([vectors, vectors.mean(0)])
        return lambda words: padded[[row_of.get(word, -1) for word in words]]

    def _concepts(self, folds: Folds) -> Concepts:
        """Under folds by pair, any negative that is mined could be one of the test's."""
        cuis = self.tables.atoms.column("cui").dictionary_encode()
        of_atom = np.asarray(cuis.indices)
        if self.tables.folds is None:
            return Concepts(of_atom, np.zeros(0, int))
        fold = assigned_folds(self.tables.folds, cuis.dictionary)
        return Concepts(of_atom, np.flatnonzero(np.isin(fold, folds.train)[of_atom]))

    def _split(self, ranks: Ranks, role: str, folds: tuple[int, ...], ratio: int, at_most: int) -> Split:
        split = Split(self.tables.pairs, folds, ratio, at_most, ranks)
        if not split.positives or (ratio and not split.negatives):
            raise InputError(
                f"The {role} folds of {self.tables.pairs.location} have no "
                f"{'negatives' if split.positives else 'positives'}. "
                "The release is too small, or pairs.min_jaccard too high."
            )
        return split


def _has_vectors_from_a_file(release: Release, tables: PinnedTables) -> bool:
    stored = release.find(VECTORS)
    return bool(stored and "file" in stored.manifest.recipe.inputs and is_made_from(stored, tables.features))


@dataclass(frozen=True)
class FileJob(TrainingJob):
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
        model = model_of(settings.model)
        needs_vectors = VECTORS in inputs_of(model).tables or (vectors_file and model.reads == "subwords")
        if needs_vectors and earlier:
            origin = earlier.vectors_origin
        elif needs_vectors:
            origin = vectors_file.name if vectors_file else "trained on the pairs"
            inputs["vectors"] = (
                vectors_file.checksum() if vectors_file else settings.vectors.model_dump_json()
            )
        learned = sum(pairs.labels) if model.reads == "subwords" else len(pairs.labels)
        card = ModelCard.plan(for_few_pairs(settings, learned), inputs, earlier, vectors_origin=origin)
        return cls(card, out, pairs, settings.vectors, vectors_file, start)

    def data(self, ranks: Ranks, workers: WorkerSettings) -> TrainingData:
        terms, left, right = self.pairs.numbered()
        inputs, earlier = inputs_of(self.card.kind), load_model(self.start) if self.start else None
        features, words = inputs.of_terms(terms, self.card)
        if earlier or VECTORS not in inputs.tables:
            # The file's words come first, as its features number them, and the model forgets none.
            words = list(dict.fromkeys(words + earlier.words)) if earlier else words
            vectors = inputs.vectors(earlier, words)
        else:
            from atomlink.stages.features.build_vectors import vectors_for_names

            names = [TOKENIZERS[self.card.tokenizer](term.text) for term in terms]
            vectors = vectors_for_names(names, words, self.vectors_file, self.vectors, self.card.seed)

        rows = np.random.default_rng(self.card.seed).permutation(
            np.column_stack([left, right, self.pairs.labels])
        )
        is_encoder = isinstance(features, SubwordFeatures)
        validates = validation_rows(rows[:, 2], _ONE_IN_FOR_HEAD if is_encoder else _ONE_IN_OF_FILE)
        validates &= self.card.train.validation
        training, validation = rows[~validates], PairList(rows[validates]) if validates.any() else None
        weights = earlier.weights if earlier else None
        if not isinstance(features, SubwordFeatures):
            return TrainingData(PairList(training), validation, features, vectors, lambda: words, weights)
        given = self._from_file if self.vectors_file else None
        return TrainingData(
            PairList(training[training[:, 2] == 1]),
            validation,
            features,
            vectors,
            weights=weights or starting_weights(features.names, self.card.model, given),
            concepts=Concepts.of_pairs(rows, features.names.keys, training),
            head_pairs=validation or PairList(training),
            earlier_head=PairHead.of(weights) if weights and PairHead.is_in(weights) else PairHead(),
        )

    def _from_file(self, words: list[str]) -> Array:
        from atomlink.stages.features.build_vectors import vectors_for_names

        return vectors_for_names([], words, self.vectors_file, self.vectors, self.card.seed)


def for_few_pairs(settings: Settings, pairs: int) -> Settings:
    """Batches small enough that an epoch over few pairs still has some steps."""
    usual = settings.train.batch_size or model_of(settings.model).batch_size
    return settings.changed("train", batch_size=min(usual, max(_LEAST_BATCH, pairs // _LEAST_STEPS)))
