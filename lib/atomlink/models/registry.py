"""Every model, by its name. Their layers load only when a network is built."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from atomlink.config import ModelSettings
from atomlink.errors import InputError
from atomlink.models.interface import Model

if TYPE_CHECKING:
    from atomlink.models.encoder import Encoder

ENCODER = "cnn-lstm"  # the default model, whose encoder the matcher uses
MATCHER = "matcher"  # what the tasks train when they are given no model


class Lstm(Model):
    def network(self, dimensions: int, padded: bool) -> "Encoder":
        from atomlink.models.siamese import SiameseLSTM

        return SiameseLSTM(dimensions, padded)


class CnnLstm(Model):
    shaped_by = ("context", "word_sum")

    @property
    def learning_rate(self) -> float:
        """Beside a word sum, faster LSTMs learn the training concepts by heart, and drown it."""
        return 0.0003 if self.settings.word_sum else super().learning_rate

    def network(self, dimensions: int, padded: bool) -> "Encoder":
        from atomlink.models.siamese import SiameseCNNLSTM

        return SiameseCNNLSTM(self.parts, dimensions, padded, self.settings.word_sum)


class _WithSubwordEncoder(Model):
    recipe_version, epochs, batch_size, vector_learning_rate = 3, 0, 4096, 0.3

    @property
    def learning_rate(self) -> float:
        return 0.006


class SubwordCnnLstm(_WithSubwordEncoder):
    reads = "subwords"
    shaped_by = (
        "context",
        "word_sum",
        "subwords",
        "subword_rows",
        "dimensions",
        "order",
        "pretrained",
        "pooling",
    )

    def network(self, dimensions: int, padded: bool) -> "Encoder":
        from atomlink.models.subword.network import SubwordNetwork
        from atomlink.models.subword.words import Shape

        return SubwordNetwork(Shape.of(self.settings), self.settings.order, padded)


def _cnn_lstm(settings: ModelSettings) -> Model:
    """Without the word sum it is Yip's, which has no subwords either."""
    return SubwordCnnLstm(settings) if settings.subwords and settings.word_sum else CnnLstm(settings)


class BiGru(Model):
    reads, recipe_version = "bytes", 2
    shaped_by: ClassVar[tuple[str, ...]] = ("positions", "inter_attention", "penalized_tanh", "max_bytes")

    def network(self, dimensions: int, padded: bool) -> "Encoder":
        from atomlink.models.byte_models import ByteModel

        return ByteModel(self.settings, dimensions, padded, is_recurrent="layers" not in self.shaped_by)


class RTransformer(BiGru):
    shaped_by = (*BiGru.shaped_by, "layers", "width", "heads")

    def essentials(self) -> ModelSettings:
        if (width := self.settings.width) % (heads := self.settings.heads):
            raise InputError(f"model.width ({width}) must be a multiple of model.heads ({heads}).")
        return super().essentials()


class Pretrained(Model):
    reads, recipe_version, training_ratio = "encodings", 2, 1
    shaped_by = ("pretrained", "pooling")

    @property
    def learning_rate(self) -> float:
        return 0.03

    def essentials(self) -> ModelSettings:
        if not self.settings.pretrained:
            raise InputError("This model needs --set model.pretrained=NAME, with a hub name or a folder.")
        return super().essentials()

    def network(self, dimensions: int, padded: bool) -> "Encoder":
        from atomlink.models.cosine import CosineOfEncodings

        return CosineOfEncodings()


class Reranker(_WithSubwordEncoder):
    reads, reranks = "concepts", True


MODELS: dict[str, Callable[[ModelSettings], Model]] = {
    "lstm": Lstm,
    ENCODER: _cnn_lstm,
    "bigru": BiGru,
    "r-transformer": RTransformer,
    "pretrained": Pretrained,
    MATCHER: Reranker,
}


def model_of(settings: ModelSettings) -> Model:
    if settings.name not in MODELS:
        *others, last = map(repr, MODELS)
        raise InputError(f"model.name cannot be {settings.name!r}. Choose {', '.join(others)} or {last}.")
    return MODELS[settings.name](settings)
