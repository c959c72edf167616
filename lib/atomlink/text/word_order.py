"""Whether two names' shared tokens stand in another order, and whether that can matter."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import accumulate, pairwise

from atomlink.text.parsing import PLACES, Form, Token, quoted
from atomlink.text.quantities import quantities_in
from atomlink.text.word_forms import are_opposites
from atomlink.text.writing import HARMLESS, OPPOSITES

_DIRECTIONS = frozenset(OPPOSITES["directions"])
_LONGEST_ELEMENT, _LONGEST_RESIDUE = 2, 3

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
    if _has_moved_its_measure(ours, pairs):
        return Order.INVERTED
    order = _changed_order(ours, theirs, pairs)
    if order == Order.REVERSED:
        markers = _markers(ours), _markers(theirs)
        if markers[0] != markers[1] and sorted(markers[0]) == sorted(markers[1]):
            return Order.OTHER
    return order


def _changed_order(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> Order:
    mirrored = sorted((there, here) for here, there in pairs)
    places = {
        here: there
        for (here, _), (there, _) in zip(pairs, mirrored, strict=True)
        if ours[here].key != theirs[there].key
    }
    exchanged = [(ours[here], theirs[there]) for here, there in places.items()]
    forms = {token.form for pair in exchanged for token in pair}
    if len(exchanged) == 2 and _are_of_one_kind(*exchanged[0]) and _are_listed(ours, *places):
        # Listed numbers may be a score's parts, or belong to the words of another list.
        return Order.INVERTED if forms <= {Form.WORD, Form.LETTER} else Order.OTHER
    if len(exchanged) == 2 and _are_an_isotope(ours, *places):
        return Order.OTHER
    if exchanged and all(_are_of_one_kind(one, other) for one, other in exchanged):
        return Order.REVERSED
    if (crossed := _crossed_direction(ours, theirs, pairs)) is not None:
        return Order.OTHER if _may_be_a_list(ours, crossed) else Order.REVERSED
    cuts = _cuts(ours, pairs), _cuts(theirs, mirrored)
    is_inverted = any(all(any(token.starts_a_phrase for token in cut) for cut in side) for side in cuts)
    if is_inverted and not _have_swapped_places(ours, theirs, pairs):
        return Order.OTHER if _have_changed_partners(ours, theirs, pairs) else Order.INVERTED
    moved = [token for pair in exchanged for token in pair]
    is_chain = any(cut[-1].is_attached for cut in cuts[0]) and any(cut[-1].is_attached for cut in cuts[1])
    if is_chain and all(len(token.key) <= _LONGEST_RESIDUE for token in moved):
        return Order.REVERSED
    return Order.OTHER


def _has_moved_its_measure(tokens: Sequence[Token], pairs: Sequence[Pair]) -> bool:
    """Whether one quantity or rating went from one end to the other, past words that name one thing."""
    places = [there for _, there in pairs]
    cut = places.index(min(places))
    if len(pairs) < len(tokens) or places[cut:] + places[:cut] != sorted(places):
        return False
    return any(
        _is_a_measure(measure) and all(map(_is_plain, rest))
        for measure, rest in ((tokens[:cut], tokens[cut:]), (tokens[cut:], tokens[:cut]))
    )


def _is_a_measure(tokens: Sequence[Token]) -> bool:
    if tokens[0].key in HARMLESS["ratings"]:
        return [token.form for token in tokens[1:]] in ([Form.NUMBER], [Form.NUMBER, Form.LETTER])
    text = quoted(tokens)
    is_a_label = tokens[-1].form == Form.LETTER and tokens[-1].is_attached  # as 5S and 3G may be
    return not is_a_label and any(quantity.text == text for quantity in quantities_in(text))


def _is_plain(token: Token) -> bool:
    is_link = token.key in _DIRECTIONS or token.key in ("or", "with")
    return token.form == Form.WORD and not (is_link or token.starts_a_phrase)


def _are_an_isotope(ours: Sequence[Token], first: int, second: int) -> bool:
    """Whether they are neighbours, of digits and of letters, which stand either way round: F-18, 18F."""
    digits, letters = sorted((ours[first].text, ours[second].text))
    are_joined = second == first + 1 and ours[second].is_attached
    return are_joined and digits.isdigit() and letters.isalpha() and len(letters) <= _LONGEST_ELEMENT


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


def _is_ratio(tokens: Sequence[Token]) -> bool:
    return any(token.key == "ratio" for token in tokens)


def _may_be_a_list(tokens: Sequence[Token], place: int) -> bool:
    """Whether this is a slash between long words, which joins a combination as often as a ratio."""
    sides = tokens[place - 1], tokens[place + 1]
    are_long = all(token.form == Form.WORD and len(token.key) > _LONGEST_RESIDUE for token in sides)
    return tokens[place].text == "/" and are_long and not _is_ratio(tokens)


def _markers(tokens: Sequence[Token]) -> list[str]:
    """Each sign with what it follows: `cd4+`."""
    found, marker = [], ""
    for token in tokens:
        if token.key in ("+", "-"):
            found.append(marker + token.key)
            marker = ""
        elif token.form != Form.MARK:
            marker = marker + token.key if token.is_attached else token.key
    return found


def _crossed_direction(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> int | None:
    """The place of one that tokens have crossed from both sides. An inversion moves them one way only."""
    is_ratio = _is_ratio(ours)
    for here, there in pairs:
        token = ours[here]
        # With spaces around it, a slash only lists the parts of a combination.
        is_list = token.text == "/" and not (token.is_attached or theirs[there].is_attached or is_ratio)
        if token.key in _DIRECTIONS and not is_list:
            crossings = {a < here for a, b in pairs if (a < here) != (b < there)}
            if len(crossings) == 2:
                return here
    return None


def _have_changed_partners(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> bool:
    """Whether the moved phrases speak of other things now: `A of B and C of D`, `A of D and C of B`."""
    rehung = sum(
        ours[here - 1].key != theirs[there - 1].key
        for here, there in pairs
        if here
        and there
        and not (PLACES.isdisjoint(ours[here].fillers) or PLACES.isdisjoint(theirs[there].fillers))
    )
    if rehung > 1 or (_is_ratio(ours) and any("and" in token.fillers for token in ours)):
        return True
    # Items of the two lists that share tokens are linked. Only an exchange of parts closes a ring of links.
    our_items, their_items = _items(ours), _items(theirs)
    links = {(our_items[here], ~their_items[there]) for here, there in pairs}
    while links:
        uses = Counter(item for link in links for item in link)
        loose = {link for link in links if min(uses[link[0]], uses[link[1]]) == 1}
        if not loose:
            return True
        links -= loose
    return False


def _items(tokens: Sequence[Token]) -> list[int]:
    """For each token, which item of a list it is in."""
    return list(
        accumulate(
            int("and" in token.fillers or token.key == "or" or "," in token.gap or ";" in token.gap)
            for token in tokens
        )
    )


def _have_swapped_places(ours: Sequence[Token], theirs: Sequence[Token], pairs: Sequence[Pair]) -> bool:
    """Whether each name has `of` or `in` before a token that the other has at its start."""
    first_of_ours, first_of_theirs = pairs[0], min(pairs, key=lambda pair: pair[1])
    return not (
        PLACES.isdisjoint(theirs[first_of_ours[1]].fillers)
        or PLACES.isdisjoint(ours[first_of_theirs[0]].fillers)
    )
