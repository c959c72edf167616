"""Whether two names' shared tokens stand in another order, and whether that can matter."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

from atomlink.text.parsing import PLACES, Form, Token
from atomlink.text.word_forms import are_opposites
from atomlink.text.writing import OPPOSITES

_DIRECTIONS = frozenset(OPPOSITES["directions"])
_LONGEST_RESIDUE = 3

Pair = tuple[int, int]  # a token's place in the term, and in the name


class Order(Enum):
    SAME = auto()
    INVERTED = auto()  # whole phrases have moved: `Anemia, Hemolytic`, `cyst of breast`
    OTHER = auto()
    REVERSED = auto()  # it says something else: `4+3`, `left to right`, `LDL/HDL`


def order_of(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> Order:
    """The pairs ascend by their places in the term."""
    if all(before[1] < after[1] for before, after in pairwise(pairs)):
        return Order.SAME
    mirrored = sorted((there, here) for here, there in pairs)
    places = {
        here: there
        for (here, _), (there, _) in zip(pairs, mirrored, strict=True)
        if ours[here].key != theirs[there].key
    }
    exchanged = [(ours[here], theirs[there]) for here, there in places.items()]
    if len(exchanged) == 2 and _are_of_one_kind(*exchanged[0]) and _are_listed(ours, *places):
        return Order.INVERTED
    if exchanged and all(_are_of_one_kind(one, other) for one, other in exchanged):
        return Order.REVERSED
    if _crosses_a_direction(ours, theirs, pairs):
        return Order.REVERSED
    cuts = _cuts(ours, pairs), _cuts(theirs, mirrored)
    is_inverted = any(all(any(token.starts_a_phrase for token in cut) for cut in side) for side in cuts)
    if is_inverted and not _have_swapped_places(ours, theirs, pairs):
        return Order.INVERTED
    moved = [token for pair in exchanged for token in pair]
    is_chain = any(cut[-1].is_attached for cut in cuts[0]) and any(cut[-1].is_attached for cut in cuts[1])
    if is_chain and all(len(token.key) <= _LONGEST_RESIDUE for token in moved):
        return Order.REVERSED
    return Order.OTHER


def _are_listed(ours: Sequence[Token], first: int, second: int) -> bool:
    """Whether just `and` or `or` stands between the two, as in `left or right`."""
    between = [token.key for token in ours[first + 1 : second]] + list(ours[second].fillers)
    return between in (["and"], ["or"])


def _are_of_one_kind(one: Token, other: Token) -> bool:
    """Whether both say the same sort of thing of their neighbours, as numbers, signs and sides do."""
    return Form.WORD not in (one.form, other.form) or are_opposites(one.key, other.key)


def _cuts(tokens: Sequence[Token], pairs: Sequence[Pair]) -> list[Sequence[Token]]:
    """Where one name must be cut to give the other's order: the tokens up to each piece's first."""
    rank = {there: rank for rank, there in enumerate(sorted(there for _, there in pairs))}
    return [
        tokens[before[0] + 1 : after[0] + 1]
        for before, after in pairwise(pairs)
        if rank[after[1]] != rank[before[1]] + 1
    ]


def _crosses_a_direction(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> bool:
    """Tokens have crossed it from both sides. An inversion moves them one way only."""
    is_ratio = any(token.key == "ratio" for token in ours)
    for here, there in pairs:
        token = ours[here]
        # With spaces around it, a slash only lists the parts of a combination.
        is_list = token.text == "/" and not (token.is_attached or theirs[there].is_attached or is_ratio)
        if token.key in _DIRECTIONS and not is_list:
            crossings = {a < here for a, b in pairs if (a < here) != (b < there)}
            if len(crossings) == 2:
                return True
    return False


def _have_swapped_places(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> bool:
    """Whether each name has `of` or `in` before a token that the other has at its start."""
    first_of_ours, first_of_theirs = pairs[0], min(pairs, key=lambda pair: pair[1])
    return not (
        PLACES.isdisjoint(theirs[first_of_ours[1]].fillers)
        or PLACES.isdisjoint(ours[first_of_theirs[0]].fillers)
    )
