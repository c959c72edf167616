"""Whether a word that nobody knows is a typing slip of one that a catalog has."""

import re
from functools import lru_cache
from math import inf
from string import ascii_lowercase

from rapidfuzz.distance import OSA, Prefix

from atomlink.text.general_words import Standing, are_among, general_words, word_checksums
from atomlink.text.usage import Usage
from atomlink.text.word_forms import are_forms_of_one_word, are_opposites, denies, is_symbol

_VOWELS = re.compile("[aeiouy]")
_SHORTEST_MEANT, _SHORTEST_UNLISTED = 4, 5
_LONGEST_SYMBOL = 6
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
    """Whether a like slip leads here from another known word. To try every edit would take too long."""
    at = Prefix.similarity(written, meant)
    if len(written) > len(meant):
        near = [written[:at] + written[at + 1 :] for at in range(len(written))]
    elif len(written) < len(meant):
        near = [written[:at] + letter + written[at:] for letter in ascii_lowercase]
    else:
        places = (at,) if written[at + 1 :] == meant[at + 1 :] else (at, at + 1)
        near = [written[:at] + letter + written[at + 1 :] for at in places for letter in ascii_lowercase]
    checksums = word_checksums(near)
    is_known = are_among(general_words().hashes, checksums) | are_among(usage.words, checksums)
    return any(
        near[at] != meant and not are_forms_of_one_word(near[at], meant)
        for at in is_known.nonzero()[0].tolist()
    )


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
