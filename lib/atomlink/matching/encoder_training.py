"""Learn the matcher's knowledge of words. The subword encoder trains in the same loop as every model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from atomlink.arrays import Array, Ragged
from atomlink.config import Settings, WorkerSettings
from atomlink.matching.knowledge import Knowledge, Rarities
from atomlink.matching.lexicon import Lexicon
from atomlink.matching.mining import LabelledNames
from atomlink.matching.subwords import SubwordTable
from atomlink.models.inputs import Sequences
from atomlink.storage import Location
from atomlink.training.jobs import for_few_pairs
from atomlink.training.launch import launch
from atomlink.training.material import Course, Material
from atomlink.training.model_folder import ModelCard, find_card, load_model
from atomlink.training.stream import PairList

if TYPE_CHECKING:
    from atomlink.training.ranks import Ranks

_MAX_SUBWORDS = 160  # of a name


@dataclass(frozen=True)
class _EncoderCourse(Course):
    pairs: Array
    subwords: Ragged
    vectors: Array

    def material(self, workers: WorkerSettings) -> Material:
        return Material(PairList(self.pairs), None, {"name": Sequences.of(self.subwords)}, self.vectors)


@dataclass(frozen=True)
class _Courses:
    """Several in one launch. Those that an interrupted run had finished are skipped."""

    courses: list[_EncoderCourse]

    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]:
        summary: dict[str, Any] = {}
        for course in self.courses:
            card = ranks.from_first(find_card(course.out))
            summary = (
                card.summary
                if card and card.fingerprint == course.card.fingerprint
                else course.run(ranks, workers)
            )
        return summary


@dataclass(frozen=True)
class Classroom:
    """Where and how encoders are trained for the matcher that `card` describes."""

    card: ModelCard
    folder: Location
    settings: Settings
    workers: int = 1
    earlier: Knowledge | None = None  # to go on from

    def learn(
        self, lessons: Sequence[tuple[LabelledNames, Array]], rarities: Rarities
    ) -> tuple[list[Knowledge], dict[str, Any]]:
        """Knowledge from each set of pairs, of which the encoder sees the given rows; and a summary."""
        start = (
            self.earlier.subwords if self.earlier else SubwordTable.empty(self.settings.matcher.dimensions)
        )
        fixed = {"validation": False, "update_vectors": True, "loss": "cross_entropy"}
        settings = self.settings.changed("train", learning_rate=self.card.train.learning_rate, **fixed)
        tables, courses = [], {}
        for number, (pairs, rows) in enumerate(lessons):
            table, subwords = start.extended(pairs.names)
            tables.append(table)
            if len(rows):
                card = self.card.model_copy(update={"train": for_few_pairs(settings, len(rows)).train})
                out = self.folder / f"encoder-{number}"
                courses[number] = _EncoderCourse(card, out, rows, subwords.head(_MAX_SUBWORDS), table.vectors)
        summary = launch(_Courses(list(courses.values())), self.workers, self.settings) if courses else {}
        learned = []
        for number, ((pairs, _), table) in enumerate(zip(lessons, tables, strict=True)):
            vectors = load_model(courses[number].out).vectors if number in courses else table.vectors
            lexicon = Lexicon.learn(*pairs)
            # As they will be stored, so that a reloaded matcher scores the same.
            subwords_learned = SubwordTable(table.keys, vectors.astype("float16").astype("float32"))
            learned.append(
                Knowledge(
                    subwords_learned,
                    lexicon.merged(self.earlier.lexicon) if self.earlier else lexicon,
                    rarities,
                )
            )
        return learned, summary
