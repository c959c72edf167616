"""A generic training set by Fernandes's recipe, from releases instead of Wikidata.

Half of the pairs are synonyms. The negatives swap a word for its antonym, or pair a name with the closest
of some random others, since her Table 1 has no negative that is "completely dissimilar".
"""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, combinations, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import Indel

from atomlink.errors import InputError
from atomlink.formats.tabular.pair_files import PairFile, Term
from atomlink.lake.release import Snapshot
from atomlink.numeric.arrays import ranks_by
from atomlink.text.tokens import plain

_ANTONYMS = """
    left/right anterior/posterior superior/inferior upper/lower medial/lateral proximal/distal
    dorsal/ventral internal/external inner/outer superficial/deep cranial/caudal ascending/descending
    afferent/efferent major/minor greater/lesser small/large long/short high/low central/peripheral
    artery/vein arterial/venous flexor/extensor abductor/adductor hand/foot forelimb/hindlimb male/female
    adult/childhood acute/chronic benign/malignant primary/secondary congenital/acquired dominant/recessive
    early/late partial/complete unilateral/bilateral positive/negative increased/decreased with/without
    activation/inhibition import/export biosynthetic/catabolic alpha/beta cis/trans 1/2 3/4 i/ii
"""
ANTONYM_OF = {a: b for pair in _ANTONYMS.split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
_PAIRS_PER_CONCEPT, _NAMES_PER_CONCEPT = 12, 30
_LONGEST = 120
_DRAWN, _DRAWN_PER_WORD = 100, 10
_TRIES = 20
_Item = TypeVar("_Item")


class _Name(NamedTuple):
    text: str
    source: tuple[int, int]  # the release, and the source in it


def generic_set(releases: Sequence[Snapshot], size: int, excluded: Collection[str], seed: int) -> PairFile:
    """At most `size` pairs, with no name whose plain form is `excluded`.

    Labels alternate, and the releases have equal shares as far as their synonyms last.
    """
    rng = random.Random(seed)
    concepts = [
        _concepts(number, atoms, size // (2 * len(releases)), excluded, seed)
        for number, atoms in enumerate(releases)
    ]
    negatives = _Negatives(chain(*concepts), excluded, rng)
    made: set[frozenset[str]] = set()
    couples: list[tuple[tuple[str, str], tuple[str, str]]] = []
    for one, other in _in_turns(_synonyms(own, rng) for own in concepts):
        if len(couples) == size // 2:
            break
        if frozenset(positive := (one.text, other.text)) in made:
            continue
        drawn = (negatives.draw(rng.choice((one, other))) for _ in range(_TRIES))
        if negative := next((pair for pair in drawn if pair and frozenset(pair) not in made), None):
            made |= {frozenset(positive), frozenset(negative)}
            couples.append((positive, negative))
    if len(couples) < 2:
        raise InputError("The releases have too few synonyms outside the test sets to make a training set.")
    rng.shuffle(couples)
    left, right = zip(*(map(Term, rng.sample(pair, 2)) for pair in chain(*couples)), strict=True)
    return PairFile(list(left), list(right), [1, 0] * len(couples))


def _in_turns(lists: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    return (item for turn in zip_longest(*lists) for item in turn if item is not None)


def _concepts(
    release: int, atoms: Snapshot, wanted: int, excluded: Collection[str], seed: int
) -> list[list[_Name]]:
    """Concepts with several names. Sources take turns, so that the largest does not crowd out the rest."""
    table = atoms.read(["atom_id", "cui", "source", "text"]).sort_by("atom_id")
    concept, source = (
        np.asarray(table[name].combine_chunks().dictionary_encode().indices) for name in ("cui", "source")
    )
    _, first, sizes = np.unique(concept, return_index=True, return_counts=True)
    pool = np.flatnonzero(sizes > 1)
    turn = ranks_by(source[first[pool]], np.random.default_rng(seed).random(len(pool)))
    chosen = np.isin(concept, pool[np.argsort(turn, kind="stable")[:wanted]])
    texts = pc.utf8_lower(table["text"].filter(chosen)).to_pylist()
    names: dict[int, dict[str, _Name]] = defaultdict(dict)
    for number, own, text in zip(concept[chosen].tolist(), source[chosen].tolist(), texts, strict=True):
        if len(text) <= _LONGEST and plain(text) not in excluded:
            names[number].setdefault(text, _Name(text, (release, own)))
    return [list(own.values()) for own in names.values()]


def _synonyms(concepts: list[list[_Name]], rng: random.Random) -> Iterator[tuple[_Name, _Name]]:
    """One pair of every concept, before a second of any."""
    pairs = (
        list(combinations(rng.sample(names, min(len(names), _NAMES_PER_CONCEPT)), 2))
        for names in rng.sample(concepts, len(concepts))
    )
    return _in_turns(rng.sample(own, min(len(own), _PAIRS_PER_CONCEPT)) for own in pairs)


class _Negatives:
    """A name's partner comes from its own source, as codes of two sources may be unmapped synonyms."""

    def __init__(
        self, concepts: Iterable[list[_Name]], excluded: Collection[str], rng: random.Random
    ) -> None:
        self._excluded, self._rng = excluded, rng
        self._concepts_of: dict[str, set[int]] = defaultdict(set)
        self._in_source: dict[object, list[str]] = defaultdict(list)
        self._with_word: dict[object, list[str]] = defaultdict(list)
        for number, names in enumerate(concepts):
            for text, source in names:
                self._concepts_of[text].add(number)
                self._in_source[source].append(text)
                for word in dict.fromkeys(text.split()):
                    self._with_word[source, word].append(text)

    def draw(self, name: _Name) -> tuple[str, str] | None:
        kind = self._rng.choice([self._antonyms, self._at_random, *[self._sharing_a_word] * 2])
        own = self._concepts_of[name.text]
        others = [other for other in kind(name) if own.isdisjoint(self._concepts_of.get(other, ()))]
        closest = process.extractOne(name.text, others, scorer=Indel.normalized_similarity)
        if not closest or plain(closest[0]) in self._excluded or plain(closest[0]) == plain(name.text):
            return None
        return name.text, closest[0]

    def _antonyms(self, name: _Name) -> list[str]:
        words = name.text.split()
        return [
            " ".join([*words[:at], ANTONYM_OF[word], *words[at + 1 :]])
            for at, word in enumerate(words)
            if word in ANTONYM_OF
        ]

    def _at_random(self, name: _Name) -> list[str]:
        return self._rng.choices(self._in_source[name.source], k=_DRAWN)

    def _sharing_a_word(self, name: _Name) -> list[str]:
        pools = (self._with_word[name.source, word] for word in name.text.split())
        return [other for pool in pools for other in self._rng.choices(pool, k=_DRAWN_PER_WORD)]
