import pytest
import tensorflow as tf

from placement import host_operations


@pytest.mark.parametrize(
    ("dtype", "work", "expected"),
    [
        (tf.int64, lambda x: tf.reshape(x * x, [tf.size(x) * 1, 1]), {}),
        (tf.int32, lambda x: x * x, {"Mul": 1}),
        (tf.int64, lambda x: tf.fill(x, 0.0), {"Fill": 1}),
        (tf.float32, lambda x: tf.where(x > 0), {"Where": 1}),
        (tf.float32, tf.strings.as_string, {"AsString": 1}),
    ],
)
def test_work_on_data_that_needs_the_host_is_found_and_work_on_shapes_is_not(dtype, work, expected):
    graph = tf.function(work, autograph=False).get_concrete_function(tf.TensorSpec([None], dtype)).graph
    assert host_operations(graph) == expected
