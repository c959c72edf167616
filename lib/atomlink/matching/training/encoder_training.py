"""Learn the matcher's word model. The subword encoder trains in the same loop as every model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from atomlink.config import Settings, WorkerSettings
from atomlink.datasets.pair_stream import PairList
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Ranks
from atomlink.lake.lineage import is_current
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.training.mining import LabelledNames
from atomlink.model_store import ModelCard, find_card, load_model
from atomlink.models.batches import Sequences
from atomlink.numeric.arrays import Array, Ragged
from atomlink.storage import Location
from atomlink.text.subwords import SubwordTable
from atomlink.training.training_data import TrainingData
from atomlink.training.training_jobs import TrainingJob, for_few_pairs

_MAX_SUBWORDS = 160  # of a name


@dataclass(frozen=True)
class _EncoderJob(TrainingJob):
    pairs: Array
    subwords: Ragged
    vectors: Array

    def data(self, workers: WorkerSettings) -> TrainingData:
        return TrainingData(PairList(self.pairs), None, {"name": Sequences.of(self.subwords)}, self.vectors)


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

    def learn(
        self, training_sets: Sequence[tuple[LabelledNames, Array]], rarities: IdfWeights
    ) -> tuple[list[WordModel], dict[str, Any]]:
        """Knowledge from each set of pairs, of which the encoder sees the given rows; and a summary."""
        start = (
            self.earlier.subwords if self.earlier else SubwordTable.empty(self.settings.matcher.dimensions)
        )
        fixed = {"validation": False, "update_vectors": True, "loss": "cross_entropy"}
        settings = self.settings.changed("train", learning_rate=self.card.train.learning_rate, **fixed)
        tables, jobs = [], {}
        for number, (pairs, rows) in enumerate(training_sets):
            table, subwords = start.extended(pairs.names)
            tables.append(table)
            if len(rows):
                card = self.card.model_copy(update={"train": for_few_pairs(settings, len(rows)).train})
                out = self.folder / f"encoder-{number}"
                jobs[number] = _EncoderJob(card, out, rows, subwords.head(_MAX_SUBWORDS), table.vectors)
        summary = launch(_EncoderJobs(list(jobs.values())), self.workers, self.settings) if jobs else {}
        learned = []
        for number, ((pairs, _), table) in enumerate(zip(training_sets, tables, strict=True)):
            vectors = load_model(jobs[number].out).vectors if number in jobs else table.vectors
            lexicon = Lexicon.learn(*pairs)
            # As they will be stored, so that a reloaded matcher scores the same.
            subwords_learned = SubwordTable(table.keys, vectors.astype("float16").astype("float32"))
            learned.append(
                WordModel(
                    subwords_learned,
                    lexicon.merged(self.earlier.lexicon) if self.earlier else lexicon,
                    rarities,
                )
            )
        return learned, summary
