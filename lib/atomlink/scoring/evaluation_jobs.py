"""Run a stored model on test pairs, beside the baselines. Ranks share the pairs between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from atomlink.config import WorkerSettings
from atomlink.console import progress
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pair_stream import Split
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.datasets.staged_rules import rules_of_atoms, rules_of_terms
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.watchdog import heartbeat
from atomlink.errors import InputError
from atomlink.evaluation.baselines import Baselines, LabelledPairs, cosines
from atomlink.evaluation.examples import Examples
from atomlink.evaluation.retrieval import Retrieval, nearest_of_each
from atomlink.evaluation.rules import SHARED_NAME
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

_LEAST_RIVALS, _QUERIES, _COMPARISONS = 1_000_000, 2000, 3_000_000_000  # the last two at most
_TESTED_PER_TUNED = 2  # where the test is a sample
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
        test = Split(pairs, folds.test, self.ratio, self.max_pairs, ranks)
        if not (test.positives and test.negatives):
            raise InputError(
                f"The test fold of {pairs.location} lacks positives or negatives. Is the release tiny?"
            )
        at_most = self.max_pairs * (len(test) < test.total) // _TESTED_PER_TUNED
        tuning = Split(pairs, folds.validation or folds.train, self.ratio, at_most, ranks)
        cache = NodeCache.of(workers)
        names, origins = cache.names(self.tables.atoms)
        baselines, scorer = Baselines(names), self.scorer(self.model)
        score = scorer.of_atoms(self.tables, cache)
        synonym_words = cache.synonym_words(self.tables.atoms, origins)
        groups = self.tables.features.manifest.recipe.settings.get("source_groups", {})
        rules = rules_of_atoms(self.tables.atoms, origins.source_concept, groups, cache)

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
                rivals = baseline_scores(chunk) | rules.scores(chunk.left, chunk.right)
                examples.add(chunk, _tally(board, chunk, score, rivals, origins))
                done += len(chunk.label)
                bar.update(done * ranks.size, len(test))
            board = Scoreboard.merged(ranks.gather(board))
            retrieval = self._retrieval(
                card, scorer.name_vectors(self.tables, cache), baselines, origins, ranks
            )
            return {
                "figures": figures([(board, thresholds | {MODEL: card.threshold})])
                | {"retrieval": None, "nearest_name": None, **retrieval, "pairs_in_fold": test.total},
                "curves": curves(board),
                "examples": Examples.merged(ranks.gather(examples)),
            }

    def _retrieval(
        self, card: ModelCard, encode: Encode | None, baselines: Baselines, origins: Origins, ranks: Ranks
    ) -> Json:
        """By names alone. Empty for a model without cosines, or without concepts that it has not seen."""
        if encode is None or self.tables.folds is None:
            return {}
        cuis = self.tables.atoms.column("cui").dictionary_encode()
        concept = np.asarray(cuis.indices)
        tested = np.flatnonzero(
            (assigned_folds(self.tables.folds, cuis.dictionary) == card.train.fold)[concept]
        )
        at_most = self.max_pairs and max(self.max_pairs, _LEAST_RIVALS)
        queries = min(_QUERIES, _COMPARISONS // min(len(concept), at_most or len(concept)))
        groups = {"retrieval": origins.source_concept, "nearest_name": np.arange(len(concept))}
        tasks = {
            name: task
            for name, group in groups.items()
            if len((task := Retrieval.of(concept, group, tested, queries, card.seed, at_most)).queries)
        }

        def accuracies(vectors_of: Callable[[Array], Any]) -> list[Json]:
            def beating(atoms: Array) -> Any:
                heartbeat()
                return vectors_of(atoms)

            shares = ranks.gather(nearest_of_each(list(tasks.values()), beating, ranks.rank, ranks.size))
            return list(map(Retrieval.accuracies, tasks.values(), zip(*shares, strict=True)))

        found = (
            zip(tasks.items(), accuracies(encode), accuracies(baselines.tfidf), strict=True) if tasks else ()
        )
        return {
            name: {
                "queries": len(task.queries),
                "names": len(task.rivals),
                **ours,
                "baselines": {"char_tfidf": theirs},
            }
            for (name, task), ours, theirs in found
        }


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
        rules = rules_of_terms(terms) if self.pairs.has_context else None
        shuffled = np.random.default_rng(card.seed).permutation(len(labels))
        by_label = shuffled[np.argsort(labels[shuffled], kind="stable")]
        score, halves = self.scorer(self.model).of_terms(terms), []
        for half in (by_label[::2], by_label[1::2]):
            board = Scoreboard()
            if len(rows := half[ranks.rank :: ranks.size]):
                left, right = lefts[rows], rights[rows]
                overlap = np.array([jaccard(tokens[a], tokens[b]) for a, b in zip(left, right, strict=True)])
                chunk = LabelledPairs(left, right, labels[rows], overlap)
                shared = {SHARED_NAME: rules.scores(left, right)[SHARED_NAME]} if rules else {}
                _tally(board, chunk, score, baselines.scores(chunk) | shared, None)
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
    board.add(scores, pairs.label, slices(pairs, baseline_scores, origins))
    return scores[MODEL]
