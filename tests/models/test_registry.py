import keras
import pytest
import tensorflow as tf

from atomlink import api
from atomlink.models.encoder import Encoder
from atomlink.models.interface import Model
from atomlink.models.layers.packed import Layout
from atomlink.models.registry import MODELS
from releases import write_tsv


class MeanOfBytes(Encoder):
    def __init__(self, dimensions):
        super().__init__(("name",), dimensions)
        self.projection = keras.layers.Dense(8, name="projection")
        self.projection.build((None, dimensions))

    def encode(self, batch, training):
        layout = Layout(batch["name"])
        return layout.mean(tf.gather(self.projection(tf.sign(batch["name"].vectors)), layout.words))

    def compare(self, left, right):
        return tf.exp(-tf.reduce_sum(tf.square(left - right), axis=1))

    def cross_entropy(self, left, right, labels):
        return keras.losses.binary_crossentropy(labels[:, None], self.compare(left, right)[:, None])


class Toy(Model):
    reads, learning_rate = "bytes", 0.05

    def network(self, dimensions, padded):
        return MeanOfBytes(dimensions)


def test_a_model_added_to_the_registry_alone_is_trained_stored_loaded_and_scored(tmp_path, monkeypatch):
    rows = [("aa", "bb", 1), ("cc", "dd", 1), ("aa", "cc", 0), ("bb", "dd", 0)]
    pairs = write_tsv(tmp_path / "pairs.tsv", *rows * 80)
    with pytest.raises(api.InputError, match="cannot be 'toy'"):
        api.train(model="toy", pairs=pairs, lake=tmp_path)

    monkeypatch.setitem(MODELS, "toy", Toy)
    folder = api.train(model="toy", pairs=pairs, lake=tmp_path)["path"]

    assert [round(score) for *_, score in api.score(folder, pairs)[:4]] == [1, 1, 0, 0]
    assert api.evaluate(folder, pairs=pairs)["f1"] == 1
    assert api.train(model="toy", pairs=pairs, lake=tmp_path)["skipped"]
