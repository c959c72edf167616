"""Attention over packed sequences. On a GPU the attention itself sees padding, which it masks."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import tensorflow as tf

from atomlink.models.batches import Packed
from atomlink.models.layers import attention_kernels
from atomlink.models.layers.kernel_calls import call_kernel
from atomlink.models.layers.packed import Layout

# Sequences come longest first. Padding each band only to its own longest spares most of the square.
_BANDS = (0, 1 / 16, 1 / 4, 1 / 2, 1)
_MASKED = -1e4


def self_attention(projected: tf.Tensor, layout: Layout, heads: int, padded: bool) -> tf.Tensor:
    """Scaled dot-product attention within each sequence, from queries, keys and values side by side."""
    return (_in_padded_bands if padded else _compiled)(projected, layout, heads)


def _compiled(projected: tf.Tensor, layout: Layout, heads: int) -> tf.Tensor:
    places = [tf.cumsum(layout.sizes, exclusive=True), layout.lengths]
    forward, backward = (
        partial(own, heads) for own in (attention_kernels.forward, attention_kernels.backward)
    )

    @tf.custom_gradient
    def run(given: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        mixed, kept = call_kernel(forward, [given, *places], (None, given.shape[1] // 3), (None,))

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            return call_kernel(backward, [tf.convert_to_tensor(upstream), given, kept, *places], given.shape)

        return mixed, gradient

    return tf.cast(run(tf.cast(projected, tf.float32)), projected.dtype)


def _in_padded_bands(projected: tf.Tensor, layout: Layout, heads: int) -> tf.Tensor:
    width = projected.shape[1] // 3
    starts = tf.cast(tf.cumsum(layout.sizes, exclusive=True), tf.int32)
    sequences = tf.cast(layout.count, tf.float32)
    bounds = [tf.cast(tf.math.ceil(share * sequences), tf.int32) for share in _BANDS]
    lives, places = [], []
    for first, end in pairwise(bounds):
        lengths = layout.lengths[first:end]
        live = tf.sequence_mask(lengths, tf.maximum(tf.reduce_max(lengths), 1))
        lives.append(live)
        places.append(tf.where(live, tf.range(first, end)[:, None] + starts[: tf.shape(live)[1]], 0))
    flat_places, flat_live = (tf.concat([tf.reshape(x, [-1]) for x in xs], 0) for xs in (places, lives))
    bands = tf.split(tf.gather(projected, flat_places), tf.stack([tf.size(live) for live in lives]))
    mixed = []
    for band, live in zip(bands, lives, strict=True):
        band = tf.reshape(band, [-1, tf.shape(live)[1], 3, heads, width // heads])
        queries, keys, values = tf.unstack(tf.transpose(band, [2, 0, 3, 1, 4]))
        affinity = tf.matmul(queries * (width // heads) ** -0.5, keys, transpose_b=True)
        weights = _masked_softmax(affinity, live[:, None, None])
        mixed.append(tf.reshape(tf.transpose(weights @ values, [0, 2, 1, 3]), [-1, width]))
    live_rows = tf.where(flat_live)[:, 0]
    by_position = tf.gather(live_rows, tf.math.invert_permutation(tf.gather(flat_places, live_rows)))
    return tf.gather(tf.concat(mixed, 0), by_position)


def inter_attention(states: tf.Tensor, packed: Packed, layout: Layout) -> tuple[tf.Tensor, ...]:
    """For each position of each atom: its state, the partner's states aligned to it, and the atom."""
    own = tf.gather(tf.pad(layout.padded(states), [[0, 1], [0, 0], [0, 0]]), packed.sequence_of_atom)
    live = tf.gather(tf.pad(tf.transpose(layout.live), [[0, 1], [0, 0]]), packed.sequence_of_atom)
    half = tf.shape(own)[0] // 2  # By slices, as a GPU cannot split booleans.
    partner, partner_live = (tf.concat([side[half:], side[:half]], 0) for side in (own, live))
    affinity = tf.matmul(own, partner, transpose_b=True)
    aligned = _masked_softmax(affinity, partner_live[:, None]) @ partner
    places = tf.where(live)
    return tf.gather_nd(own, places), tf.gather_nd(aligned, places), places[:, 0]


def _masked_softmax(affinity: tf.Tensor, live: tf.Tensor) -> tf.Tensor:
    return tf.nn.softmax(affinity + _MASKED * tf.cast(~live, affinity.dtype))
