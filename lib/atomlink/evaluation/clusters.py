"""How well clusters agree with concepts."""

import numpy as np

from atomlink.numeric.arrays import Array


def cluster_metrics(cluster: Array, concept: Array, is_tested: Array) -> dict[str, float]:
    """Pairwise and B-cubed figures over the tested atoms. A wrong merge with an untested atom counts too."""
    both = cluster.astype(np.int64) * (int(concept.max()) + 1) + concept
    in_both, in_cluster, in_concept = (_group_sizes(keys)[is_tested] for keys in (both, cluster, concept))
    measures = {
        "pairwise": [
            (in_both - 1).sum() / total if (total := (size - 1).sum()) else 1
            for size in (in_cluster, in_concept)
        ],
        "b_cubed": [(in_both / size).sum() / max(len(size), 1) for size in (in_cluster, in_concept)],
    }
    return {
        f"{name}_{part}": float(value)
        for name, (precision, recall) in measures.items()
        for part, value in (
            ("precision", precision),
            ("recall", recall),
            ("f1", 2 * precision * recall / (precision + recall or 1)),
        )
    }


def _group_sizes(keys: Array) -> Array:
    _, place, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[place]
