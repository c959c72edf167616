"""Whether a word that nobody knows is a typing slip of one that a catalog has."""

import re
from functools import lru_cache
from math import inf
from string import ascii_lowercase

from rapidfuzz.distance import OSA, Prefix

from atomlink.text.general_words import Standing, among, general_words
from atomlink.text.usage import Usage
from atomlink.text.word_forms import (
    are_forms_of_one_word,
    are_opposites,
    denies,
    is_symbol,
    known_opposites_of,
)

_VOWELS = re.compile("[aeiouy]")
_SHORTEST_MEANT, _SHORTEST_UNLISTED = 4, 5
_LONGEST_SYMBOL = 6
_SHORTEST_WITH_FEW_NEIGHBOURS = 7
_TIMES_RARER = 5  # than the name's word, that a rival may be in a catalog
# These were chosen on the development half of benchmarks/near_neighbours.py, and on synthetic slips.
_USUAL_IN_A_CATALOG = 10  # uses
_LEAST_SURPRISE = 5  # nats, by which a slip of a rare word is less like a word than that one
_MOST_SURPRISE_OF_A_WORD = 3.3  # nats for each letter. Symbols have more.


def is_slip(ours: str, theirs: str, term: str, name: str, usage: Usage) -> bool:
    """Whether a word of the term is one edit from this word of the name, and no word or symbol itself."""
    written, meant = ours.lower(), theirs.lower()
    if OSA.distance(written, meant, score_cutoff=1) != 1 or not (least := _least_surprise(meant, usage)):
        return False
    if is_symbol(theirs, name) or (ours.isupper() and is_symbol(ours, term)):
        return False
    if general_words().standing_of(written) or usage.uses_of(written) or not written.isalpha():
        return False
    has_other_prefix = written[:2] != meant[:2]
    if has_other_prefix and (are_opposites(written, meant) or denies(meant, written)):
        return False
    if least > -inf:
        has_other_vowel = _VOWELS.sub("*", written) == _VOWELS.sub("*", meant)  # That reads like a word.
        if has_other_vowel or not written.isascii() or general_words().surprise(written) < least:
            return False
    return not usage.edit_parts_concepts(written, meant) and not _has_a_rival(written, meant, usage)


@lru_cache(1 << 15)
def _has_a_rival(written: str, meant: str, usage: Usage) -> bool:
    """Whether another word may as well have been meant. Most neighbours are too rare for that."""
    if any(OSA.distance(written, opposite) == 1 for opposite in known_opposites_of(meant)):
        return True
    near, uses = _reached_by_like_slips(written, meant), usage.uses_of(meant)
    rivals = [
        word for word in usage.used(near) if word != meant and usage.uses_of(word) * _TIMES_RARER >= uses
    ]
    # A small catalog may lack the rival. The neighbour of a short word is seldom one of its field.
    if uses < _USUAL_IN_A_CATALOG and len(meant) >= _SHORTEST_WITH_FEW_NEIGHBOURS:
        words = general_words()
        rivals += [word for word in among(words.hashes, near) if words.standing_of(word) >= Standing.ENGLISH]
    return any(not are_forms_of_one_word(rival, meant) for rival in rivals)


def _reached_by_like_slips(written: str, meant: str) -> list[str]:
    """What else the same kind of slip could have spoilt. To try every edit would take too long."""
    if len(written) > len(meant):
        return [written[:at] + written[at + 1 :] for at in range(len(written))]
    at = Prefix.similarity(written, meant)
    start, end = written[:at], written[at + (len(written) == len(meant)) :]
    return [f"{start}{letter}{end}" for letter in ascii_lowercase]


@lru_cache(1 << 15)
def _least_surprise(meant: str, usage: Usage) -> float | None:
    """How unlike a word a slip of this one must be. None for what may be a symbol, which has no slips."""
    standing = general_words().standing_of(meant)
    if len(meant) < (_SHORTEST_MEANT if standing >= Standing.ENGLISH else _SHORTEST_UNLISTED):
        return None
    surprise = general_words().surprise(meant)
    is_unlike_a_word = surprise > _MOST_SURPRISE_OF_A_WORD * (len(meant) + 1)
    if standing < Standing.ENGLISH and len(meant) <= _LONGEST_SYMBOL and is_unlike_a_word:
        return None
    # The real neighbours of a usual word are known. A rare word's may not be, so the letters must tell.
    if standing == Standing.USUAL or usage.uses_of(meant) >= _USUAL_IN_A_CATALOG:
        return -inf
    return surprise + _LEAST_SURPRISE
