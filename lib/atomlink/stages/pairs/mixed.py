"""The default negatives: near neighbours, siblings, and shared-word and random pairs.

A fold's atoms stand in a ring, in the order of a seeded hash. An atom chooses partners only from the
half of the ring that follows it, so no pair is chosen twice and tasks need not compare notes. It
takes `ratio` negatives for each of its share of its concept's positives, so that the size of a
concept says little about the label.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD

from atomlink.config import PairSettings
from atomlink.lake.release import Snapshot
from atomlink.numeric.arrays import Array, Ragged, ranks_within, regroup, slices_of_weight
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import Purpose, atom_hashes, salt, text_hashes
from atomlink.stages.pairs import blocks
from atomlink.stages.pairs.pair_rows import BATCH_PAIRS, Kind, Pairs
from atomlink.stages.pairs.positives import positives_per_concept
from atomlink.stages.pairs.token_sets import TokenSets, jaccard_of_rows, jaccards

_NEIGHBOUR, _SIBLING, _SHARED_WORD, _RANDOM = map(
    int, (Kind.NEIGHBOUR, Kind.SIBLING, Kind.SHARED_WORD, Kind.RANDOM)
)
# When a kind runs out, the next higher one fills its turn.
_TURNS = (_NEIGHBOUR, _SIBLING, _NEIGHBOUR, _SHARED_WORD, _NEIGHBOUR, _RANDOM)
_EDGES_AT_ONCE = 2_000_000
_CANDIDATES = 256  # An atom's search for neighbours stops here, however large its family.


class _Index(NamedTuple):
    """An inverted index. Atom `a` has the slots `offsets[a]:offsets[a + 1]`, one for each key."""

    offsets: Array
    rows: Array  # the lists, end to end, each in ring order
    own: Array  # for each slot, the atom's place in `rows`
    start: Array  # and where that list starts and ends
    end: Array


def mixed(
    sets: "RDD[TokenSets]", edges: Snapshot, settings: PairSettings, seed: int, tasks: int
) -> "RDD[Pairs]":
    """Every task gets all of `sets`, and chooses for its own stretch of the ring."""

    def choose(task: int, held: Iterable[TokenSets]) -> Iterator[Pairs]:
        for block in held:
            yield from _negatives(block, edges, settings, seed, task, tasks)

    copies = blocks.exchange(sets.flatMap(lambda block: ((task, block) for task in range(tasks))), tasks)
    return copies.mapPartitionsWithIndex(choose)


def _negatives(
    sets: TokenSets, edges: Snapshot, settings: PairSettings, seed: int, task: int, tasks: int
) -> Iterator[Pairs]:
    sets = blocks.take(sets, np.argsort(atom_hashes(sets.atom, salt(seed, Purpose.ATOM_ORDER))))
    atoms = len(sets.atom)
    share = _share_of_positives(sets.concept, settings.max_positives_per_concept)
    quota = np.minimum(share * settings.ratio, atoms // 2)
    everyone = Ragged(np.zeros(atoms, np.int8), np.arange(atoms + 1))
    indexes = _index(_parents(sets, edges, seed)), _index(sets.tokens), _index(everyone)
    anchors = np.array_split(np.arange(atoms), tasks)[task]
    for part in slices_of_weight(quota[anchors], BATCH_PAIRS):
        left, right, kind, turn = _choose(
            anchors[part],
            quota,
            sets.concept,
            sets.size,
            sets.tokens.values,
            indexes,
            settings.neighbours_per_atom,
            settings.min_jaccard,
        )
        yield Pairs.of(
            sets.atom[left], sets.atom[right], jaccards(sets, left, right), kind, turn // share[left] + 1
        )


def _share_of_positives(concept: Array, cap: int) -> Array:
    """Each concept's number of positives, dealt out evenly among its atoms."""
    sizes = np.unique(concept, return_counts=True)[1]
    each, left_over = (np.repeat(part, sizes) for part in np.divmod(positives_per_concept(sizes, cap), sizes))
    share = np.empty(len(concept), np.int64)
    share[np.argsort(concept, kind="stable")] = each + (ranks_within(sizes) < left_over)
    return share


def _parents(sets: TokenSets, edges: Snapshot, seed: int) -> Ragged:
    """Each atom's parents, as ascending hashes."""
    concepts, concept_of_atom = np.unique(sets.source_concept, return_inverse=True)
    children, parents = [np.zeros(0, np.int32)], [np.zeros(0, np.uint64)]
    for table in regroup(edges.batches(["child", "parent"]), _EDGES_AT_ONCE):
        child = pc.index_in(pa.array(text_hashes(table["child"], seed)), pa.array(concepts))
        children.append(np.asarray(child.drop_null()))
        parents.append(text_hashes(table["parent"].filter(child.is_valid()), seed))
    child, parent = np.concatenate(children), np.concatenate(parents)
    lengths = np.bincount(child, minlength=len(concepts))
    return Ragged.from_lengths(parent[np.lexsort((parent, child))], lengths).take(concept_of_atom)


def _index(keys: Ragged) -> _Index:
    order = np.argsort(keys.values, kind="stable")
    sizes = np.unique(keys.values, return_counts=True)[1]
    ends = np.cumsum(sizes)
    own, start, end = np.empty((3, len(order)), np.int32)
    own[order] = np.arange(len(order))
    start[order] = np.repeat(ends - sizes, sizes)
    end[order] = np.repeat(ends, sizes)
    rows = np.repeat(np.arange(len(keys.lengths), dtype=np.int32), keys.lengths)[order]
    return _Index(keys.offsets, rows, own, start, end)


@kernel
def _next_partner(anchor: int, index: _Index, slot: int, steps: Array, concept: Array, seen: Array) -> int:
    """Walk on along one list to an atom of another concept, not yet seen. -1 at the list's end."""
    atoms, length = len(concept), index.end[slot] - index.start[slot]
    key = slot - index.offsets[anchor]
    while steps[key] + 1 < length:
        steps[key] += 1
        place = index.own[slot] + steps[key]
        partner = index.rows[place if place < index.end[slot] else place - length]
        twice_the_gap = 2 * (partner - anchor if partner > anchor else partner - anchor + atoms)
        if twice_the_gap > atoms or (twice_the_gap == atoms and partner < anchor):
            steps[key] = length
        elif seen[partner] != anchor and concept[partner] != concept[anchor]:
            return partner
    return -1


@kernel
def _neighbours(
    anchor: int,
    words: _Index,
    concept: Array,
    size: Array,
    tokens: Array,
    seen: Array,
    most: int,
    min_jaccard: float,
) -> Array:
    """The best of the first candidates met through the atom's rarest words, best first."""
    rows, similarity = np.empty(most + 1, np.int64), np.empty(most + 1)
    steps = np.zeros(words.offsets[anchor + 1] - words.offsets[anchor], np.int64)
    found = tried = 0
    for slot in range(words.offsets[anchor], words.offsets[anchor + 1]):
        while tried < _CANDIDATES:
            partner = _next_partner(anchor, words, slot, steps, concept, seen)
            if partner < 0:
                break
            seen[partner] = anchor
            tried += 1
            jaccard = jaccard_of_rows(tokens, words.offsets, size, anchor, partner)
            if jaccard >= min_jaccard:
                at = found
                while at and similarity[at - 1] < jaccard:
                    rows[at], similarity[at] = rows[at - 1], similarity[at - 1]
                    at -= 1
                rows[at], similarity[at] = partner, jaccard
                found = min(found + 1, most)
    return rows[:found]


@kernel
def _choose(
    anchors: Array,
    quota: Array,
    concept: Array,
    size: Array,
    tokens: Array,
    indexes: tuple[_Index, _Index, _Index],
    most_neighbours: int,
    min_jaccard: float,
) -> tuple[Array, Array, Array, Array]:
    """Partners for each anchor in turn. A smaller quota gives the first of the same partners."""
    left, right, kinds, turns = np.empty((4, quota[anchors].sum()), np.int64)
    tried, chosen = np.full((2, len(concept)), -1, np.int32)
    found = 0
    for anchor in anchors:
        if not quota[anchor]:
            continue
        near = _neighbours(anchor, indexes[1], concept, size, tokens, tried, most_neighbours, min_jaccard)
        most_keys = max([index.offsets[anchor + 1] - index.offsets[anchor] for index in indexes])
        steps = np.zeros((len(indexes), most_keys), np.int64)
        nearest = 0
        for turn in range(quota[anchor]):
            kind, partner = _TURNS[(anchor + turn) % len(_TURNS)], -1
            while kind == _NEIGHBOUR and partner < 0 and nearest < len(near):
                partner = near[nearest] if chosen[near[nearest]] != anchor else -1
                nearest += 1
            kind += kind == _NEIGHBOUR and partner < 0
            while partner < 0 and kind <= _RANDOM:
                index = indexes[kind - _SIBLING]
                first, keys = index.offsets[anchor], index.offsets[anchor + 1] - index.offsets[anchor]
                for attempt in range(keys):
                    slot = first + (anchor // len(_TURNS) + turn + attempt) % keys
                    partner = _next_partner(anchor, index, slot, steps[kind - _SIBLING], concept, chosen)
                    if partner >= 0:
                        break
                kind += partner < 0
            if partner < 0:
                break
            chosen[partner] = anchor
            left[found], right[found], kinds[found], turns[found] = anchor, partner, kind, turn
            found += 1
    return left[:found], right[:found], kinds[:found], turns[:found]
