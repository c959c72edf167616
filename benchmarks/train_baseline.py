"""Yip's set-up as published: stock Keras layers and `fit`, inputs padded to 30 and 60, all in memory."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import layers, ops

from atomlink.models.batches import SequenceFeatures
from atomlink.numeric.arrays import Array, Ragged, ranks_within

WIDTHS = {"name": 30, "bag": 60}


def padded(features: SequenceFeatures) -> list[Array]:
    """A matrix of word ids for each part of an atom, with 0 as padding."""
    matrices = []
    for part, (words, start, length) in features.items():
        matrix = np.zeros((len(start), WIDTHS.get(part, length.max())), np.int32)
        matrix[np.repeat(np.arange(len(start)), length), ranks_within(length)] = (
            Ragged.gather(words, start, length).values + 1
        )
        matrices.append(matrix)
    return matrices


def build(
    features: SequenceFeatures, vectors: Array, weights: Mapping[str, Array]
) -> tuple[keras.Model, keras.Model]:
    """The Siamese model, compiled as in Table 7, and its encoder, starting from `weights`."""
    table = np.vstack([np.zeros_like(vectors[:1]), vectors])
    embed = layers.Embedding(*table.shape, weights=table, trainable=False)
    inputs = [keras.Input(matrix.shape[1:], dtype="int32") for matrix in padded(features)]
    if len(inputs) == 1:
        encoded = layers.LSTM(50, name="name_lstm")(embed(inputs[0]), mask=ops.not_equal(inputs[0], 0))
    else:
        means = []
        for part, words in zip(features, inputs, strict=True):
            sequence, mask = embed(words), ops.not_equal(words, 0)
            if part == "bag":
                sequence = layers.Conv1D(100, 5, padding="same", name="convolution")(sequence)
                normalize = layers.BatchNormalization(momentum=0.9, name="normalization")
                sequence = layers.ReLU()(normalize(sequence, mask=mask))
            states = layers.LSTM(50, return_sequences=True, name=f"{part}_lstm")(sequence, mask=mask)
            is_word = ops.cast(mask, "float32")[..., None]
            means.append(ops.sum(states * is_word, 1) / ops.maximum(ops.sum(is_word, 1), 1))
        encoded = layers.Concatenate()(means)
        for units in (128, 50):
            encoded = layers.Dense(units, activation="relu", name=f"dense_{units}")(encoded)
    encoder = keras.Model(inputs, encoded)
    for layer in encoder.layers:
        for weight in layer.weights if layer is not embed else ():
            weight.assign(weights[f"{layer.name}.{weight.name}"])
    left, right = ([keras.Input(part.shape[1:], dtype="int32") for part in inputs] for _ in range(2))
    model = keras.Model(
        left + right, ops.exp(-ops.sum(ops.abs(encoder(left) - encoder(right)), 1, keepdims=True))
    )
    model.compile(keras.optimizers.Adam(0.001), "mse")
    return model, encoder
