"""Run a stored model on test pairs, beside the baselines. Ranks share the pairs between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from atomlink.arrays import Array
from atomlink.config import WorkerSettings
from atomlink.console import progress
from atomlink.errors import InputError
from atomlink.evaluation.baselines import Baselines, LabelledPairs, cosines
from atomlink.evaluation.examples import Examples
from atomlink.evaluation.scoreboard import MODEL, Scoreboard, curves, figures
from atomlink.evaluation.slices import ALL, Origins, slices
from atomlink.evaluation.synonym_tfidf import SYNONYM_TFIDF
from atomlink.formats.pair_files import PairFile
from atomlink.storage import Location
from atomlink.text import TOKENIZERS, jaccard
from atomlink.training.judges import Judge, Score
from atomlink.training.model_folder import StoredModel, load_model
from atomlink.training.staging import NodeCache
from atomlink.training.stream import Folds, Split
from atomlink.training.tables import Tables
from atomlink.training.watchdog import beat

if TYPE_CHECKING:
    from atomlink.training.ranks import Ranks

_TUNING_PAIRS = 2_000_000  # Ample for choosing one threshold.


@dataclass(frozen=True)
class LakeTest:
    """The test fold. Baselines are tuned where the model's threshold was, or else on training pairs."""

    model: Location
    judge: Callable[[StoredModel], Judge]
    tables: Tables
    ratio: int

    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]:
        """The figures, and apart from them the curves and examples that reports show."""
        model, pairs = load_model(self.model), self.tables.pairs
        folds = Folds.of(model.card.train)
        test = Split(pairs, folds.test, self.ratio)
        if not (test.positives and test.negatives):
            raise InputError(
                f"The test fold of {pairs.location} lacks positives or negatives. Is the release tiny?"
            )
        tuning = Split(pairs, folds.validation or folds.train, self.ratio)
        cache = NodeCache.of(workers)
        names, origins = cache.names(self.tables.atoms)
        baselines, score = Baselines(names), self.judge(model).of_atoms(self.tables, cache)
        synonym_words = cache.synonym_words(self.tables.atoms, origins)

        def rivals(chunk: LabelledPairs) -> dict[str, Array]:
            left, right = origins.source_concept[np.stack([chunk.left, chunk.right])]
            return baselines.scores(chunk) | {SYNONYM_TFIDF: cosines(synonym_words, left, right)}

        with progress("evaluate", ranks.rank == 0) as bar:
            tuned = Scoreboard()
            for chunk in tuning.share(ranks.rank, ranks.size, _TUNING_PAIRS):
                tuned.add(rivals(chunk), chunk.label, {ALL: np.ones(len(chunk.label), bool)})
                beat()
            thresholds = Scoreboard.merged(ranks.gather(tuned)).baseline_thresholds()
            board, examples, done = Scoreboard(), Examples(model.card.threshold), 0
            for chunk in test.share(ranks.rank, ranks.size):
                examples.add(chunk, _judge(board, chunk, score, rivals(chunk), origins))
                done += len(chunk.label)
                bar.update(done * ranks.size, len(test))
            board = Scoreboard.merged(ranks.gather(board))
            return {
                "figures": figures([(board, thresholds | {MODEL: model.card.threshold})]),
                "curves": curves(board),
                "examples": Examples.merged(ranks.gather(examples)),
            }


@dataclass(frozen=True)
class FileTest:
    """Every row. A baseline judges each half of them at the threshold tuned on the other half."""

    model: Location
    judge: Callable[[StoredModel], Judge]
    pairs: PairFile

    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]:
        model, labels = load_model(self.model), np.array(self.pairs.labels)
        terms, lefts, rights = self.pairs.numbered()
        tokens = [TOKENIZERS[model.card.tokenizer](term.text) for term in terms]
        baselines = Baselines(pa.array([term.text for term in terms]))
        shuffled = np.random.default_rng(model.card.seed).permutation(len(labels))
        by_label = shuffled[np.argsort(labels[shuffled], kind="stable")]
        score, halves = self.judge(model).of_terms(terms), []
        for half in (by_label[::2], by_label[1::2]):
            board = Scoreboard()
            if len(rows := half[ranks.rank :: ranks.size]):
                left, right = lefts[rows], rights[rows]
                overlap = np.array([jaccard(tokens[a], tokens[b]) for a, b in zip(left, right, strict=True)])
                chunk = LabelledPairs(left, right, labels[rows], overlap)
                _judge(board, chunk, score, baselines.scores(chunk), None)
            halves.append(Scoreboard.merged(ranks.gather(board)))
        thresholds = [half.baseline_thresholds() | {MODEL: model.card.threshold} for half in reversed(halves)]
        return figures(list(zip(halves, thresholds, strict=True)))


def _judge(
    board: Scoreboard, pairs: LabelledPairs, score: Score, rivals: dict[str, Array], origins: Origins | None
) -> Array:
    """Add the pairs to the board, and return the model's scores."""
    scores = {MODEL: score(pairs.left, pairs.right)} | rivals
    board.add(scores, pairs.label, slices(pairs, scores["equal_strings"], origins))
    return scores[MODEL]
