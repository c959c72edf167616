"""Our packed layers against stock Keras on padded input, forwards and backwards."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from atomlink.config import ModelSettings
from atomlink.models.batches import SequenceFeatures, Sequences, with_vectors
from atomlink.models.layers.activations import squash
from atomlink.models.registry import model_of
from atomlink.numeric.arrays import Ragged

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(40, 8)).astype(np.float32)
LENGTHS = {"name": [3, 1, 7, 3, 2, 0], "bag": [12, 1, 0, 4, 12, 2], "group": [1, 0, 2, 2, 0, 1]}
WORDS = {part: [RNG.integers(40, size=n).tolist() for n in lengths] for part, lengths in LENGTHS.items()}
CONTEXT = ["synonyms", "hierarchy", "group"]
ATOMS = np.array([0, 1, 2, 3, 4, 5, 2, 0])


def build_encoder(settings, dimensions, padded=False):
    return model_of(settings).network(dimensions, padded)


def batch_for(encoder, atoms):
    features = {part: Sequences.of(Ragged.from_lists(WORDS[part])) for part in encoder.parts}
    return with_vectors(SequenceFeatures(features).pack(atoms), VECTORS)


def stock(encoder, atom):
    """One atom at a time, so with no padding at all."""

    def states(part, layer):
        inputs = VECTORS[WORDS[part][atom]][None]
        if not inputs.size:
            return tf.zeros((1, 50))
        if part == "bag":
            convolved = (
                keras.ops.conv(inputs, encoder.convolution.kernel, padding="same") + encoder.convolution.bias
            )
            inputs = tf.nn.relu(encoder.normalization(convolved[0]))[None]
        return layer.lstm(inputs)[0]

    if encoder.parts == ("name",):
        return states("name", encoder.name_lstm)[-1]
    means = tf.concat([tf.reduce_mean(states(part, layer), 0) for part, layer in encoder.lstms.items()], 0)
    return encoder.dense[1](encoder.dense[0](means[None]))[0]


@pytest.mark.parametrize("padded", [False, True], ids=["cpu path", "gpu path"])
@pytest.mark.parametrize("name", ["lstm", "cnn-lstm"])
def test_encodings_and_gradients_equal_stock_keras(name, padded):
    keras.utils.set_random_seed(0)
    encoder = build_encoder(
        ModelSettings(subwords=False, name=name, context=CONTEXT, word_sum=False), 8, padded=padded
    )
    weights, direction = [w.value for w in encoder.trainable_weights], RNG.normal(size=(len(ATOMS), 50))

    def differentiate(encode):
        with tf.GradientTape() as tape:
            encoded = encode()
            total = tf.reduce_sum(encoded * direction)
        return [encoded, *map(tf.convert_to_tensor, tape.gradient(total, weights))]

    compiled = tf.function(
        lambda batch: differentiate(lambda: encoder.encode(batch, training=False)),
        input_signature=[encoder.batch_spec()],
        autograph=False,
    )
    expected = differentiate(lambda: tf.stack([stock(encoder, atom) for atom in ATOMS]))
    for ours, theirs in zip(compiled(batch_for(encoder, ATOMS)), expected, strict=True):
        assert np.abs(theirs).max() > 0
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_weights_have_the_shapes_of_table_7_and_stable_names():
    shapes = {
        name: weight.shape
        for name, weight in build_encoder(ModelSettings(subwords=False, context=CONTEXT, word_sum=False), 200)
        .export()
        .items()
    }
    expected = {"convolution.kernel": (5, 200, 100), "convolution.bias": (100,)}
    expected |= {
        f"normalization.{name}": (100,) for name in ("gamma", "beta", "moving_mean", "moving_variance")
    }
    for part, inputs in (("name", 200), ("bag", 100), ("group", 200)):
        expected |= {
            f"{part}_lstm.kernel": (inputs, 200),
            f"{part}_lstm.recurrent_kernel": (50, 200),
            f"{part}_lstm.bias": (200,),
        }
    for inputs, units in ((150, 128), (128, 50)):
        expected |= {f"dense_{units}.kernel": (inputs, units), f"dense_{units}.bias": (units,)}
    assert shapes == expected


@pytest.mark.parametrize(("context", "summed"), [(CONTEXT, "bag"), ([], "name")])
def test_the_word_sum_adds_its_distance_to_yips(context, summed):
    ours, yips = (
        build_encoder(ModelSettings(subwords=False, context=context, word_sum=on), 8) for on in (True, False)
    )
    gate = RNG.normal(size=(8, 1))
    ours.load(yips.export() | {"word_sum.gate": gate, "word_sum.bias": [0.5], "word_sum.length": [0.1]})

    def distances(encoder):
        return -np.log(encoder.compare(*tf.split(encoder.encode(batch_for(encoder, ATOMS), False), 2)))

    def direction(atom):
        vectors = VECTORS[WORDS[summed][atom]]
        total = (vectors * np.logaddexp(0, vectors @ gate + 0.5)).sum(0)
        return total / (np.linalg.norm(total) or 1)

    left, right = np.split(np.array([direction(atom) for atom in ATOMS]), 2)
    np.testing.assert_allclose(distances(ours) - distances(yips), ((left - right) ** 2).sum(1), atol=1e-4)


def test_the_compiled_tanh_is_numpys():
    values = np.append(np.linspace(-12, 12, 100_001), [1e30, -np.inf, np.nan]).astype(np.float32)
    expected = np.tanh(values.astype(np.float64))
    squash(values)
    np.testing.assert_allclose(values, expected, rtol=0, atol=3e-7)


def test_the_lstm_meets_cudnns_conditions():
    lstm = build_encoder(
        ModelSettings(subwords=False, name="lstm"), 8, padded=True
    ).name_lstm.lstm.get_config()
    wanted = {
        "activation": "tanh",
        "recurrent_activation": "sigmoid",
        "recurrent_dropout": 0,
        "unroll": False,
        "use_bias": True,
    }
    assert {key: lstm[key] for key in wanted} == wanted


def test_a_batch_holds_each_sequence_and_word_once():
    packed = batch_for(build_encoder(ModelSettings(subwords=False, name="lstm"), 8), ATOMS)["name"]
    assert packed.words.shape == (7, 5)
    assert sorted(packed.word_ids) == sorted({word for name in WORDS["name"] for word in name})
