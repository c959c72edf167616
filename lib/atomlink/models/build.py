"""A model by its name."""

import keras
import tensorflow as tf

from atomlink.config import ModelSettings
from atomlink.models.byte_models import ByteModel
from atomlink.models.encoder import Encoder
from atomlink.models.siamese import SiameseCNNLSTM, SiameseLSTM
from atomlink.models.subword import SubwordEncoder


def build_encoder(
    model: ModelSettings, dimensions: int, precision: str = "float32", padded: bool | None = None
) -> Encoder:
    padded = bool(tf.config.get_visible_devices("GPU")) if padded is None else padded
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        if model.name == "lstm":
            return SiameseLSTM(dimensions, padded)
        if model.name == "cnn-lstm":
            return SiameseCNNLSTM(model.parts, dimensions, padded, model.word_sum)
        return ByteModel(model, dimensions, padded) if model.reads_bytes else SubwordEncoder(dimensions)
    finally:
        keras.config.set_dtype_policy(policy)
