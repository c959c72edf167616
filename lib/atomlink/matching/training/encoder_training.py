"""Learn the matcher's word model. Its encoder is the default model, on names alone and from other pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from atomlink.config import Settings, WorkerSettings
from atomlink.datasets.pair_stream import PairList
from atomlink.datasets.subword_inputs import of_names
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Ranks
from atomlink.lake.lineage import is_current
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.training.mining import LabelledNames
from atomlink.model_store import NO_VECTORS, ModelCard, find_card, load_encoder
from atomlink.models.registry import ENCODER
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.words import Shape
from atomlink.numeric.arrays import Array
from atomlink.storage import Location
from atomlink.text.names import Names
from atomlink.training.starting_weights import starting_weights
from atomlink.training.training_data import Concepts, TrainingData
from atomlink.training.training_jobs import TrainingJob, for_few_pairs


@dataclass(frozen=True)
class _EncoderJob(TrainingJob):
    pairs: Array
    names: Names
    weights: Mapping[str, Array]
    concepts: Concepts

    def data(self, ranks: Ranks, workers: WorkerSettings) -> TrainingData:
        features = of_names(self.names, self.card)
        return TrainingData(
            PairList(self.pairs), None, features, NO_VECTORS, list, self.weights, self.concepts
        )


@dataclass(frozen=True)
class _EncoderJobs:
    """Several in one launch. Those that an interrupted run had finished are skipped."""

    jobs: list[_EncoderJob]

    def run(self, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
        summary: dict[str, Any] = {}
        for job in self.jobs:
            card = ranks.from_first(find_card(job.out))
            summary = card.summary if card and is_current(card, job.card) else job.run(ranks, workers)
        return summary


@dataclass(frozen=True)
class EncoderTrainer:
    """Where and how encoders are trained for the matcher that `card` describes."""

    card: ModelCard
    folder: Location
    settings: Settings
    workers: int = 1
    earlier: WordModel | None = None  # to go on from

    def start(self, names: Names) -> SubwordEncoder:
        """The encoder before training. `names` decide how rare a word is."""
        if self.earlier and isinstance(self.earlier.encoder, SubwordEncoder):
            return self.earlier.encoder
        model = self.settings.model.model_copy(update={"dimensions": self.settings.matcher.dimensions})
        return SubwordEncoder.untrained(
            Shape.of(model), starting_weights(names, model), self.settings.features.name_words
        )

    def learn(
        self,
        training_sets: Sequence[tuple[LabelledNames, Array]],
        start: SubwordEncoder,
        rarities: IdfWeights,
        is_complete: bool = False,
    ) -> tuple[list[WordModel], dict[str, Any]]:
        """A word model from each set of pairs, of which the encoder sees the given rows; and a summary.

        Only if the pairs hold all synonyms among their names can further negatives be mined.
        """
        fixed = {"validation": False, "update_vectors": True, "loss": "cross_entropy"}
        settings = self.settings.changed("train", **fixed).changed(
            "model",
            name=ENCODER,
            context=[],
            word_sum=True,
            subwords=True,
            subword_rows=start.shape.rows,
            dimensions=start.shape.dimensions,
        )
        jobs = {}
        for number, (pairs, rows) in enumerate(training_sets):
            if len(synonyms := rows[rows[:, 2] == 1]):
                card = ModelCard.plan(
                    for_few_pairs(settings, len(synonyms)), {"matcher": self.card.fingerprint}, None
                )
                concepts = Concepts.of_pairs(np.column_stack(pairs[1:4]), pairs.names.keys, rows)
                if is_complete:
                    concepts = concepts._replace(minable=np.arange(len(pairs.names)))
                out = self.folder / f"encoder-{number}"
                jobs[number] = _EncoderJob(card, out, synonyms, pairs.names, start.learned(), concepts)
        summary = launch(_EncoderJobs(list(jobs.values())), self.workers, self.settings) if jobs else {}
        encoders = (
            load_encoder(jobs[number].out) if number in jobs else start
            for number in range(len(training_sets))
        )
        return [
            self.word_model(encoder, pairs, rarities)
            for encoder, (pairs, _) in zip(encoders, training_sets, strict=True)
        ], summary

    def word_model(self, encoder: SubwordEncoder, pairs: LabelledNames, rarities: IdfWeights) -> WordModel:
        lexicon = Lexicon.learn(*pairs)
        return WordModel(
            encoder.halved(), lexicon.merged(self.earlier.lexicon) if self.earlier else lexicon, rarities
        )
