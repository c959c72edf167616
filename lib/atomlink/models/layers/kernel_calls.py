"""A compiled kernel as an operation of a TensorFlow graph."""

from collections.abc import Callable

import tensorflow as tf


def call_kernel(
    kernel: Callable[..., object], arguments: list[tf.Tensor], *shapes: object
) -> list[tf.Tensor]:
    """It must return a float32 array for each of the `shapes`."""
    results = tf.nest.flatten(
        tf.numpy_function(kernel, arguments, [tf.float32] * len(shapes), stateful=False)
    )
    return [tf.ensure_shape(result, shape) for result, shape in zip(results, shapes, strict=True)]
