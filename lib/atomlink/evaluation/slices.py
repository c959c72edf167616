"""Parts of the test pairs that an overall figure would hide."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from atomlink.evaluation.rules import SHARED_NAME
from atomlink.numeric.arrays import Array

if TYPE_CHECKING:
    from atomlink.evaluation.baselines import LabelledPairs

ALL = "all"


@dataclass(frozen=True)
class Origins:
    """For each atom, a number for its source and one for its source concept."""

    source: Array
    source_concept: Array


def slices(
    pairs: "LabelledPairs", baselines: Mapping[str, Array], origins: Origins | None
) -> dict[str, Array]:
    masks = {ALL: np.ones(len(pairs.left), bool)}
    if SHARED_NAME in baselines:
        masks["no_shared_name"] = ~baselines[SHARED_NAME]
    if origins:
        masks["cross_source"] = origins.source[pairs.left] != origins.source[pairs.right]
        masks["same_source_concept"] = (
            origins.source_concept[pairs.left] == origins.source_concept[pairs.right]
        )
    return masks | {
        "homonyms": baselines["equal_strings"],
        "jaccard_zero": pairs.jaccard == 0,
        "jaccard_below_0.3": (pairs.jaccard > 0) & (pairs.jaccard < 0.3),
        "jaccard_0.3_to_0.6": (pairs.jaccard >= 0.3) & (pairs.jaccard < 0.6),
        "jaccard_from_0.6": pairs.jaccard >= 0.6,
    }
