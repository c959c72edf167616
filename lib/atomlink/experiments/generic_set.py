"""A generic training set by Fernandes's recipe, from releases instead of Wikidata.

Half of the pairs are synonyms. The negatives swap a word for its antonym, or are random: a name of
any other concept, or of one that shares a word, since hers are "not completely dissimilar".
"""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, islice, zip_longest

import numpy as np
import pyarrow.compute as pc
from rapidfuzz.distance import JaroWinkler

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
_PAIRS_PER_CONCEPT = 4
_LONGEST = 120
_TRIES = 20


def generic_set(releases: Sequence[Snapshot], size: int, excluded: Collection[str], seed: int) -> PairFile:
    """At most `size` pairs, with no name whose plain form is `excluded`. Labels alternate."""
    rng = random.Random(seed)
    concepts = [names for names in _concepts(releases, size, excluded, seed) if names]
    rng.shuffle(concepts)
    synonyms = [
        rng.sample(pairs, min(len(pairs), _PAIRS_PER_CONCEPT))
        for pairs in (list(combinations(c[:30], 2)) for c in concepts)
    ]
    positives = list(islice((pair for turn in zip_longest(*synonyms) for pair in turn if pair), size // 2))
    rng.shuffle(positives)
    rows: list[tuple[str, str, int]] = [
        row
        for positive, negative in zip(positives, _negatives(concepts, excluded, rng), strict=False)
        for row in ((positive[0], positive[1], 1), (*negative, 0))
    ]
    if len(rows) < 4:
        raise InputError("The releases have too few synonyms outside the test sets to make a training set.")
    return PairFile([Term(row[0]) for row in rows], [Term(row[1]) for row in rows], [row[2] for row in rows])


def _concepts(
    releases: Sequence[Snapshot], wanted: int, excluded: Collection[str], seed: int
) -> Iterator[list[str]]:
    """Concepts with several names. Sources take turns, so that the largest does not crowd out the rest."""
    for atoms in releases:
        table = atoms.read(["atom_id", "cui", "source", "text"]).sort_by("atom_id")
        concept, source = (
            np.asarray(table[name].combine_chunks().dictionary_encode().indices) for name in ("cui", "source")
        )
        _, first, sizes = np.unique(concept, return_index=True, return_counts=True)
        pool = np.flatnonzero(sizes > 1)
        turn = ranks_by(source[first[pool]], np.random.default_rng(seed).random(len(pool)))
        chosen = np.isin(concept, pool[np.argsort(turn, kind="stable")[: wanted // (2 * len(releases))]])
        names: dict[int, dict[str, None]] = defaultdict(dict)
        for number, text in zip(
            concept[chosen].tolist(), pc.utf8_lower(table["text"].filter(chosen)).to_pylist(), strict=True
        ):
            if len(text) <= _LONGEST and plain(text) not in excluded:
                names[number][text] = None
        yield from map(list, names.values())


def _negatives(
    concepts: list[list[str]], excluded: Collection[str], rng: random.Random
) -> Iterator[tuple[str, str]]:
    concepts_of, with_word = defaultdict(set), defaultdict(list)
    for number, own in enumerate(concepts):
        for name in own:
            concepts_of[name].add(number)
            for word in dict.fromkeys(name.split()):
                with_word[word].append(name)
    names = list(concepts_of)
    swappable = [name for name in names if any(word in ANTONYM_OF for word in name.split())]

    def antonym() -> tuple[str, str]:
        words = (name := rng.choice(swappable)).split()
        at = rng.choice([at for at, word in enumerate(words) if word in ANTONYM_OF])
        return name, " ".join([*words[:at], ANTONYM_OF[words[at]], *words[at + 1 :]])

    def unrelated() -> tuple[str, str]:
        return rng.choice(names), rng.choice(names)

    def sharing_a_word() -> tuple[str, str]:
        name = rng.choice(names)
        others = [
            other
            for word in name.split()
            for other in rng.sample(with_word[word], min(10, len(with_word[word])))
        ]
        others = [other for other in others if concepts_of[name].isdisjoint(concepts_of[other])] or [name]
        return name, max(others, key=lambda other: JaroWinkler.similarity(name, other))

    kinds, made, failures = [unrelated, *[sharing_a_word] * 3, *[antonym] * bool(swappable)], set(), 0
    while len(concepts) > 1 and failures < _TRIES * len(kinds):
        a, b = pair = rng.choice(kinds)()
        if pair in made or not concepts_of[a].isdisjoint(concepts_of.get(b, ())) or plain(b) in excluded:
            failures += 1
        else:
            made.add(pair)
            failures = 0
            yield (a, b) if rng.random() < 0.5 else (b, a)
