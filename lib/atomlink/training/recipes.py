"""The two ways to train: each pair by its label, or synonyms against their rivals and then a head."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from atomlink.distributed.ranks import Ranks
from atomlink.model_store import ModelCard, StoredModel, load_encoder
from atomlink.models.encoder import Encoder
from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.network import SubwordNetwork
from atomlink.numeric.arrays import Array
from atomlink.storage import Location
from atomlink.training.contrastive_step import ContrastiveStep
from atomlink.training.head_fitting import fit_head, head_examples
from atomlink.training.pair_step import PairStep
from atomlink.training.train_step import TrainStep
from atomlink.training.training_data import TrainingData
from atomlink.training.validation import Validation, Validator, pair_validator, retrieval_validator

Finish = Callable[[StoredModel], StoredModel]


class Recipe:
    step: TrainStep
    learns = True  # whether it has any steps to take
    may_keep_its_start = False  # if no epoch is better
    _validator: Validator | None = None

    def validate(self) -> Validation | None:
        return self._validator() if self._validator else None

    def weights(self) -> dict[str, Array]:
        """Of a whole model, as it stands."""
        return self.step.encoder.export()

    def finishing(self, best: Location) -> Finish:
        """All ranks do their share of what follows the last epoch. The first then finishes the model."""
        return lambda model: model


class PairRecipe(Recipe):
    def __init__(self, encoder: Encoder, card: ModelCard, data: TrainingData, ranks: Ranks) -> None:
        self.step = step = PairStep(encoder, data, card.train, ranks)
        if data.validation:
            self._validator = pair_validator(step, data.features, data.validation, ranks)


class ContrastiveRecipe(Recipe):
    may_keep_its_start = True

    def __init__(self, encoder: SubwordNetwork, card: ModelCard, data: TrainingData, ranks: Ranks) -> None:
        assert data.concepts
        assert isinstance(data.features, SubwordFeatures)
        self._atoms, self._concept_of, self._ranks = data.features, data.concepts.of_atom, ranks
        self._earlier_head, self._seed = data.earlier_head, card.seed
        self.step = step = ContrastiveStep(encoder, data, card.train, ranks)
        self.learns = card.train.contrast
        self._head_pairs: Array | None = None
        if data.head_pairs:
            self._head_pairs = pairs = np.concatenate(list(data.head_pairs.shuffled(card.seed, 0)))
            if data.validation:
                self._validator = retrieval_validator(
                    step, self._atoms.packer, self._concept_of, pairs, ranks
                )

    def weights(self) -> dict[str, Array]:
        return super().weights() | self._earlier_head.arrays()

    def finishing(self, best: Location) -> Finish:
        if self._head_pairs is None:
            return super().finishing(best)
        encoder = self._ranks.on_first(lambda: load_encoder(best))
        examples = head_examples(encoder, self._atoms, self._head_pairs, self._concept_of, self._ranks)

        def finish(model: StoredModel) -> StoredModel:
            head, validation = fit_head(examples, self._earlier_head, self._seed)
            update = {"threshold": validation.threshold, "summary": model.card.summary | validation.measures}
            return replace(
                model, card=model.card.model_copy(update=update), weights={**model.weights, **head.arrays()}
            )

        return finish
