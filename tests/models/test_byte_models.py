import math

import numpy as np
import pytest
import tensorflow as tf

from atomlink.config import ModelSettings, load_settings
from atomlink.models.batches import SequenceFeatures, Sequences, with_vectors
from atomlink.models.byte_models import sinusoids
from atomlink.models.layers.attention import self_attention
from atomlink.models.layers.packed import Layout, penalized_tanh
from atomlink.models.registry import model_of
from atomlink.numeric.arrays import Ragged
from atomlink.text.tokens import name_bytes

NAMES = ["gout", "Sjögren syndrome", "a", "tuog", "x" * 40, ""]
FEATURES = {"name": Sequences.of(Ragged.from_lists([list(name_bytes(name)) for name in NAMES]))}
VARIANTS = [
    {"name": "bigru"},
    {"name": "bigru", "inter_attention": True, "penalized_tanh": True, "positions": False},
    {"name": "r-transformer", "width": 16},
    {"name": "r-transformer", "width": 16, "inter_attention": True},
]


def batch(*atoms):
    return tf.nest.map_structure(
        tf.constant, with_vectors(SequenceFeatures(FEATURES).pack(np.array(atoms)), np.eye(256, dtype="f"))
    )


def scores(model, left, right):
    return model.compare(*tf.split(model.encode(batch(*left, *right), False), 2)).numpy()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_score_depends_on_neither_order_nor_batch_and_equals_the_stock_grus(variant):
    model, stock = (model_of(ModelSettings(**variant)).network(256, padded) for padded in (False, True))
    rng = np.random.default_rng(0)
    weights = {
        name: (w + 0.05 * rng.standard_normal(w.shape)).astype("f") for name, w in model.export().items()
    }
    assert len(weights) == len(model.weights)
    for encoder in (model, stock):
        encoder.load(weights)
    together = scores(model, [0, 0, 2, 4, 5], [1, 3, 1, 0, 0])
    assert np.isfinite(together).all()
    assert len(set(together)) == 5
    assert [scores(model, [1], [0])[0], scores(stock, [3], [0])[0]] == pytest.approx(together[:2], abs=1e-5)


@pytest.mark.parametrize("variant", VARIANTS[:3])
def test_gradients_equal_those_of_the_stock_grus(variant):
    model, stock = (model_of(ModelSettings(**variant)).network(256, padded) for padded in (False, True))
    rng = np.random.default_rng(0)
    weights = {name: w + 0.05 * rng.standard_normal(w.shape) for name, w in model.export().items()}
    gradients = []
    for encoder in (model, stock):
        encoder.load(weights)
        with tf.GradientTape() as tape:
            encoded = encoder.encode(batch(0, 2, 3, 1), True)
            loss = encoder.cross_entropy(*tf.split(encoded, 2), tf.constant([1.0, 0.0]))
        gradients.append(tape.gradient(loss, [weight.value for weight in encoder.trainable_variables]))
    for ours, theirs in zip(*gradients, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max() + 2e-7)  # float32 steps


def test_every_block_of_the_papers_r_transformer_gets_a_gradient():
    model = model_of(load_settings("fernandes").model).network(256, False)
    with tf.GradientTape() as tape:
        loss = model.cross_entropy(
            *tf.split(model.encode(batch(0, 2, 3, 1), True), 2), tf.constant([1.0, 0.0])
        )
    gradients = tape.gradient(loss, [weight.value for weight in model.trainable_variables])
    assert all(np.abs(tf.convert_to_tensor(gradient)).max() > 0 for gradient in gradients)
    assert model.export()["block_2_project.kernel"].shape == (512, 3 * 512)


@pytest.mark.parametrize("padded", [False, True])
def test_attention_equals_the_formula_for_each_sequence(padded):
    layout = Layout(batch(0, 1, 2, 3, 4)["name"])
    projected = np.random.default_rng(0).standard_normal((len(layout.words), 24)).astype("f")
    result = self_attention(tf.constant(projected), layout, 2, padded).numpy()
    for sequence in range(5):
        rows = layout.places[:, 1].numpy() == sequence
        for head in range(2):
            q, k, v = (projected[rows, 8 * part + 4 * head :][:, :4] for part in range(3))
            weights = np.exp(q @ k.T / 2)
            expected = weights / weights.sum(1, keepdims=True) @ v
            np.testing.assert_allclose(result[rows, 4 * head : 4 * head + 4], expected, atol=1e-5)


def test_inputs_and_activation_by_hand():
    assert name_bytes("Ö²") == b"o\xcc\x882"
    assert sinusoids(3, 4)[2] == pytest.approx([math.sin(2), math.cos(2), math.sin(0.02), math.cos(0.02)])
    assert penalized_tanh(tf.constant([1.0, -1.0])).numpy() == pytest.approx(
        [math.tanh(1), -math.tanh(1) / 4]
    )
