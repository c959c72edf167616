"""The six string measures that Fernandes compares with. Each runs from 0 to 1, except I-Sub from -1."""

import math
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher

from rapidfuzz.distance import Indel, JaroWinkler, Prefix

from atomlink.text.tokens import jaccard

_HAMACHER = 0.6
_SHORTEST_COMMON = 3


def cosine(left: str, right: str) -> float:
    """Of the counts of words."""
    a, b = Counter(left.split()), Counter(right.split())
    shared = sum(count * b[word] for word, count in a.items())
    return shared / (math.hypot(*a.values()) * math.hypot(*b.values())) if shared else 0.0


def monge_elkan(left: str, right: str) -> float:
    """Each word's best Jaro-Winkler match, averaged over the words and then over both directions."""
    a, b = left.split(), right.split()
    if not (a and b):
        return 0.0
    return sum(
        sum(max(JaroWinkler.similarity(word, other) for other in others) for word in words) / len(words) / 2
        for words, others in ((a, b), (b, a))
    )


def i_sub(left: str, right: str) -> float:
    """Stoilos, Stamou and Kollias's measure: what is common, less what differs, plus a prefix bonus."""
    a, b = (name.lower().translate(str.maketrans("", "", "._ ")) for name in (left, right))
    if not (a and b):
        return 1.0 if a == b else -1.0
    lengths, prefix, common = (len(a), len(b)), min(4, Prefix.similarity(a, b)), 0
    while (
        match := SequenceMatcher(None, a, b, autojunk=False).find_longest_match()
    ).size >= _SHORTEST_COMMON:
        common += match.size
        a, b = a[: match.a] + a[match.a + match.size :], b[: match.b] + b[match.b + match.size :]
    commonality = 2 * common / sum(lengths)
    rest_a, rest_b = (1 - common / length for length in lengths)
    difference = rest_a * rest_b / (_HAMACHER + (1 - _HAMACHER) * (rest_a + rest_b - rest_a * rest_b))
    return commonality - difference + 0.1 * prefix * (1 - commonality)


MEASURES: dict[str, Callable[[str, str], float]] = {
    "levenshtein": Indel.normalized_similarity,  # The paper's figures are those of the indel ratio.
    "jaro_winkler": JaroWinkler.similarity,
    "jaccard": lambda left, right: jaccard(left.split(), right.split()),
    "cosine": cosine,
    "monge_elkan": monge_elkan,
    "i_sub": i_sub,
}
