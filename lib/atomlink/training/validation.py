"""How good a model in training is on data that it does not learn from. Ranks share the work."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from atomlink.distributed.ranks import Ranks
from atomlink.distributed.watchdog import heartbeat
from atomlink.evaluation.metrics import Tally
from atomlink.evaluation.retrieval import Retrieval
from atomlink.models.batches import Features
from atomlink.models.subword.name_batches import NamePacker
from atomlink.numeric.arrays import Array
from atomlink.scoring.batch_scorer import BatchScorer
from atomlink.training.contrastive_step import ContrastiveStep
from atomlink.training.pair_step import PairStep
from atomlink.training.training_data import PairSource

_NAMES, _QUERIES = 100_000, 4000  # at most


class Validation(NamedTuple):
    measures: dict[str, float]  # The first decides which epoch is the best.
    threshold: float = 0.5

    @classmethod
    def of(cls, tally: Tally) -> "Validation":
        """At the threshold that is best there."""
        metrics = tally.metrics(tally.best_threshold())
        measures = {f"validation_{name}": metrics[name] for name in ("f1", "average_precision")}
        return cls(measures, metrics["threshold"])


Validator = Callable[[], Validation]


def pair_validator(step: PairStep, features: Features, pairs: PairSource, ranks: Ranks) -> Validator:
    scorer = BatchScorer(step.encoder, features)

    def validate() -> Validation:
        tally = Tally()
        for own in pairs.share(ranks.rank, ranks.size):
            tally += Tally.of(scorer.scores(own.left, own.right, step.vectors), own.label)
        return Validation.of(sum(ranks.gather(tally), Tally()))

    return validate


def retrieval_validator(
    step: ContrastiveStep, names: NamePacker, concept_of: Array, pairs: Array, ranks: Ranks
) -> Validator | None:
    """The share of the shuffled pairs' names whose nearest name with another key is a synonym.

    None if no name has one to find.
    """
    mentioned = pairs[:, :2].ravel()
    atoms = np.sort(mentioned[np.sort(np.unique(mentioned, return_index=True)[1])[:_NAMES]])
    keys = np.unique(names.names.keys[atoms], return_inverse=True)[1]
    task = Retrieval.of(concept_of[atoms], keys, np.arange(len(atoms)), _QUERIES, 0)

    def validate() -> Validation:
        encoder = step.name_encoder()
        share = task.nearest(lambda rows: encoder.encode(names, atoms[rows]), ranks.rank, ranks.size)
        heartbeat()
        return Validation({"validation_retrieval": task.accuracies(ranks.gather(share))["accuracy_at_1"]})

    return validate if len(task.queries) else None
