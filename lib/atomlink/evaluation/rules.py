"""Baselines that need no learning: the shared-name rule, and the rules of NLM's UVA.

Names are compared by their keys, which is how the default model compares them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.sets import shared_counts
from atomlink.text.names import Names

SHARED_NAME = "shared_name"
RULES = (
    SHARED_NAME,
    "shared_name_across_sources",
    "uva_source_concept",
    "uva_name_and_group",
    "uva_either",
    "uva_closure",
)
ANY_GROUP = -1
_PAIRS_AT_ONCE = 100_000


class Rules(NamedTuple):
    keys: Array  # of each atom, as are the next three
    source: Array
    source_concept: Array
    group: Array  # semantic
    names: Ragged  # each source concept's keys
    component: Array  # of each source concept, in the closure

    @classmethod
    def of(cls, names: Names, source: Array, source_concept: Array, group: Array) -> "Rules":
        count = int(source_concept.max()) + 1
        members = names.distinct_by(source_concept, np.zeros(len(names), bool), count)
        named = names.keys != 0
        component = components(source_concept[named], names.keys[named], group[named], count)
        return cls(
            names.keys,
            source,
            source_concept,
            group,
            Ragged(names.keys[members.values], members.offsets),
            component,
        )

    def scores(self, left: Array, right: Array) -> dict[str, Array]:
        ours, theirs = self.source_concept[left], self.source_concept[right]
        groups = self.group[left], self.group[right]
        same_name = (self.keys[left] == self.keys[right]) & (self.keys[left] != 0)
        same_name &= (groups[0] == groups[1]) | (np.minimum(*groups) == ANY_GROUP)
        parts = (slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(left), _PAIRS_AT_ONCE))
        shared = [shared_counts(self.names.take(ours[rows]), self.names.take(theirs[rows])) for rows in parts]
        shares_name = np.concatenate(shared) > 0
        verdicts = (
            shares_name | (ours == theirs),
            (shares_name & (self.source[left] != self.source[right])) | (ours == theirs),
            ours == theirs,
            same_name,
            same_name | (ours == theirs),
            self.component[ours] == self.component[theirs],
        )
        return dict(zip(RULES, verdicts, strict=True))


def components(owner: Array, keys: Array, group: Array, owners: int) -> Array:
    """For each owner of names, its component. Names with one key and compatible groups join their owners."""
    if (group != ANY_GROUP).any():  # One name without a group joins all that share its key.
        group = np.where(np.isin(keys, keys[group == ANY_GROUP]), ANY_GROUP, group)
    distinct, meeting = np.unique(keys + group.astype(np.uint64), return_inverse=True)
    size = owners + len(distinct)
    links = sparse.coo_array((np.ones(len(owner), bool), (owner, owners + meeting)), (size, size))
    return connected_components(links, directed=False)[1][:owners]
