"""What commands, training, scoring and storage may ask of a model. Asking loads no TensorFlow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from atomlink.config import ContextKind, ModelSettings, as_option

if TYPE_CHECKING:
    from atomlink.models.encoder import Encoder


@dataclass(frozen=True)
class Model:
    settings: ModelSettings

    # See datasets/model_inputs.py.
    reads: ClassVar[Literal["subwords", "words", "bytes", "encodings", "concepts"]] = "words"
    recipe_version: ClassVar[int] = 1  # the format version since which it is trained as it is now
    epochs: ClassVar[int] = 3  # unless a budget is set; 0 for one that suits the pairs and the workers
    batch_size: ClassVar[int] = 512  # unless the setting of that name says, as for the next
    vector_learning_rate: ClassVar[float] = 0.03
    training_ratio: ClassVar[int] = 0  # negatives to a positive, unless `train.ratio` says; 0 for all
    shaped_by: ClassVar[tuple[str, ...]] = ()  # the `model.*` settings that it obeys
    reranks: ClassVar[bool] = False  # whether it learns from concepts, and can insert, align and cluster

    def network(self, dimensions: int, padded: bool) -> "Encoder":
        """New layers over vectors of this width. `padded` asks for those that suit a GPU."""
        raise NotImplementedError

    @property
    def learning_rate(self) -> float:
        return 0.003

    def essentials(self) -> ModelSettings:
        """Without the settings that it ignores, so that they cannot make it look out of date."""
        used = self.settings.model_dump(include={"name", *self.shaped_by})
        return ModelSettings.model_validate({"context": [], "word_sum": False, "subwords": False} | used)

    def options_to_match(self, other: "Model") -> list[str]:
        """The `--set` options that would make this model the same as `other`."""
        own, wanted = self.essentials().model_dump(), other.essentials().model_dump()
        return [
            f"--set model.{key}={','.join(value) if isinstance(value, list) else as_option(value)}"
            for key, value in wanted.items()
            if value not in (own[key], getattr(self.settings, key))
        ]

    @property
    def bag(self) -> list[ContextKind]:
        """The kinds of context that fill the context bag, by priority."""
        kinds: list[ContextKind] = ["synonyms", "hierarchy", "hierarchy_synonyms"]
        return [kind for kind in kinds if kind in self.essentials().context]

    @property
    def parts(self) -> tuple[str, ...]:
        """What it reads of an atom."""
        return ("name", *["bag"] * bool(self.bag), *["group"] * ("group" in self.essentials().context))
