import keras
import numpy as np
import pytest
import tensorflow as tf

from atomlink.models.subword.name_batches import Bag, NamePacker
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.network import SubwordNetwork, _sums, _unit
from atomlink.models.subword.words import Shape
from atomlink.numeric.arrays import Ragged
from atomlink.text.names import Names

NAMES = Names.of(
    ["left to right shunt", "right to left shunt", "(*)", "gout", "CD4+ T cell lymphoma, type 2"]
)
SHAPE, NAME_WORDS = Shape(256, 8), 4  # The last name is longer.


def network(padded=False, has_order=True):
    keras.utils.set_random_seed(0)
    built, rng = SubwordNetwork(SHAPE, has_order, padded), np.random.default_rng(0)
    built.load({name: rng.uniform(-0.3, 0.4, own.shape) for name, own in sorted(built.export().items())})
    return built


def vectors(built):
    batch = NamePacker.of(NAMES, SHAPE, NAME_WORDS).pack(np.arange(len(NAMES)))
    return built.encode(tf.nest.map_structure(tf.constant, batch), False).numpy()


@pytest.mark.parametrize("padded", [False, True])
def test_the_encoder_without_tensorflow_gives_the_networks_vectors(padded):
    built = network(padded)
    assert SubwordEncoder.of(built.export(), NAME_WORDS).name_vectors(NAMES) == pytest.approx(
        vectors(built), abs=1e-5
    )


def test_only_the_lstm_sees_order():
    with_order, without = (vectors(network(has_order=own)) for own in (True, False))
    assert np.abs(without[0] - without[1]).max() < 1e-6 < 1e-3 < np.abs(with_order[0] - with_order[1]).max()


def test_our_gradients_are_tensorflows():
    items, weights = tf.random.stateless_normal([5, 3], [0, 0]), tf.random.stateless_normal([3, 3], [0, 1])
    rows = Ragged.from_lists([[4, 0, 0], [2], [1, 2]])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(items)
        ours = _unit(_sums(items, Bag.of(rows, 5), 3)) * weights
        stock = (
            tf.math.l2_normalize(tf.math.segment_sum(tf.gather(items, rows.values), rows.owners), 1) * weights
        )
    found, expected = (tf.convert_to_tensor(tape.gradient(own, items)).numpy() for own in (ours, stock))
    assert found == pytest.approx(expected, abs=1e-5)
