"""Run a stored model on test pairs, beside the baselines. Ranks share the pairs between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.extmath import safe_sparse_dot

from atomlink.config import WorkerSettings
from atomlink.console import progress
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pair_stream import Split
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.watchdog import heartbeat
from atomlink.errors import InputError
from atomlink.evaluation.baselines import Baselines, LabelledPairs, cosines
from atomlink.evaluation.examples import Examples
from atomlink.evaluation.retrieval import Retrieval
from atomlink.evaluation.scoreboard import MODEL, Scoreboard, curves, figures
from atomlink.evaluation.slices import ALL, Origins, slices
from atomlink.evaluation.synonym_tfidf import SYNONYM_TFIDF
from atomlink.folds import Folds, assigned_folds
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.model_store import ModelCard, read_card
from atomlink.numeric.arrays import Array
from atomlink.results import Evaluation, Json
from atomlink.scoring.pair_scorer import Encode, PairScorer, Score
from atomlink.storage import Location
from atomlink.text.tokens import TOKENIZERS, jaccard

_LEAST_RIVALS = 1_000_000
_TUNING_PAIRS = 2_000_000  # Ample for choosing one threshold.


@dataclass(frozen=True)
class LakeEvaluation:
    """The test fold. Baselines are tuned where the model's threshold was, or else on training pairs."""

    model: Location
    scorer: Callable[[Location], PairScorer]
    tables: PinnedTables
    ratio: int
    max_pairs: int = 0

    def run(self, ranks: Ranks, workers: WorkerSettings) -> Evaluation:
        """The figures, and apart from them the curves and examples that reports show."""
        card, pairs = read_card(self.model), self.tables.pairs
        folds = Folds.of(card.train)
        test = Split(pairs, folds.test, self.ratio, self.max_pairs)
        if not (test.positives and test.negatives):
            raise InputError(
                f"The test fold of {pairs.location} lacks positives or negatives. Is the release tiny?"
            )
        tuning = Split(
            pairs, folds.validation or folds.train, self.ratio, self.max_pairs * (len(test) < test.total) // 2
        )
        cache = NodeCache.of(workers)
        names, origins = cache.names(self.tables.atoms)
        baselines, scorer = Baselines(names), self.scorer(self.model)
        score = scorer.of_atoms(self.tables, cache)
        synonym_words = cache.synonym_words(self.tables.atoms, origins)

        def baseline_scores(chunk: LabelledPairs) -> dict[str, Array]:
            left, right = origins.source_concept[np.stack([chunk.left, chunk.right])]
            return baselines.scores(chunk) | {SYNONYM_TFIDF: cosines(synonym_words, left, right)}

        with progress("evaluate", ranks.rank == 0) as bar:
            tuned = Scoreboard()
            for chunk in tuning.share(ranks.rank, ranks.size, _TUNING_PAIRS):
                tuned.add(baseline_scores(chunk), chunk.label, {ALL: np.ones(len(chunk.label), bool)})
                heartbeat()
            thresholds = Scoreboard.merged(ranks.gather(tuned)).baseline_thresholds()
            board, examples, done = Scoreboard(), Examples(card.threshold), 0
            for chunk in test.share(ranks.rank, ranks.size):
                examples.add(chunk, _tally(board, chunk, score, baseline_scores(chunk), origins))
                done += len(chunk.label)
                bar.update(done * ranks.size, len(test))
            board = Scoreboard.merged(ranks.gather(board))
            retrieval = self._retrieval(
                card, scorer.name_vectors(self.tables, cache), baselines, origins, ranks
            )
            return {
                "figures": figures([(board, thresholds | {MODEL: card.threshold})])
                | {"retrieval": retrieval, "pairs_in_fold": test.total},
                "curves": curves(board),
                "examples": Examples.merged(ranks.gather(examples)),
            }

    def _retrieval(
        self, card: ModelCard, encode: Encode | None, baselines: Baselines, origins: Origins, ranks: Ranks
    ) -> Json | None:
        """By names alone. None for a model without cosines, or without concepts that it has not seen."""
        if encode is None or self.tables.folds is None:
            return None
        cuis = self.tables.atoms.column("cui").dictionary_encode()
        concept = np.asarray(cuis.indices)
        tested = np.flatnonzero(
            (assigned_folds(self.tables.folds, cuis.dictionary) == card.train.fold)[concept]
        )
        task = Retrieval.of(
            concept,
            origins.source_concept,
            tested,
            card.seed,
            self.max_pairs and max(self.max_pairs, _LEAST_RIVALS),
        )
        if not len(task.queries):
            return None

        def accuracies(vectors_of: Callable[[Array], Any]) -> Json:
            queries = vectors_of(task.queries)

            def similarities(atoms: Array) -> Array:
                heartbeat()
                return safe_sparse_dot(queries, vectors_of(atoms).T, dense_output=True)

            return task.accuracies(ranks.gather(task.nearest(similarities, ranks.rank, ranks.size)))

        sizes = {"queries": len(task.queries), "names": len(task.rivals)}
        return sizes | accuracies(encode) | {"baselines": {"char_tfidf": accuracies(baselines.tfidf)}}


@dataclass(frozen=True)
class FileEvaluation:
    """Every row. A baseline judges each half of them at the threshold tuned on the other half."""

    model: Location
    scorer: Callable[[Location], PairScorer]
    pairs: PairFile

    def run(self, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
        card, labels = read_card(self.model), np.array(self.pairs.labels)
        terms, lefts, rights = self.pairs.numbered()
        tokens = [TOKENIZERS[card.tokenizer](term.text) for term in terms]
        baselines = Baselines(pa.array([term.text for term in terms]))
        shuffled = np.random.default_rng(card.seed).permutation(len(labels))
        by_label = shuffled[np.argsort(labels[shuffled], kind="stable")]
        score, halves = self.scorer(self.model).of_terms(terms), []
        for half in (by_label[::2], by_label[1::2]):
            board = Scoreboard()
            if len(rows := half[ranks.rank :: ranks.size]):
                left, right = lefts[rows], rights[rows]
                overlap = np.array([jaccard(tokens[a], tokens[b]) for a, b in zip(left, right, strict=True)])
                chunk = LabelledPairs(left, right, labels[rows], overlap)
                _tally(board, chunk, score, baselines.scores(chunk), None)
            halves.append(Scoreboard.merged(ranks.gather(board)))
        thresholds = [half.baseline_thresholds() | {MODEL: card.threshold} for half in reversed(halves)]
        return figures(list(zip(halves, thresholds, strict=True)))


def _tally(
    board: Scoreboard,
    pairs: LabelledPairs,
    score: Score,
    baseline_scores: dict[str, Array],
    origins: Origins | None,
) -> Array:
    """Add the pairs to the board, and return the model's scores."""
    scores = {MODEL: score(pairs.left, pairs.right)} | baseline_scores
    board.add(scores, pairs.label, slices(pairs, scores["equal_strings"], origins))
    return scores[MODEL]
