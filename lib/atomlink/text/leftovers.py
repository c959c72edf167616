"""Names the kinds of difference among the tokens that nothing has explained."""

from collections.abc import Sequence
from itertools import product

from rapidfuzz.distance import OSA

from atomlink.text.differences import Difference, Kind
from atomlink.text.parsing import Form, Token, quoted
from atomlink.text.quantities import AMBIGUOUS
from atomlink.text.word_forms import (
    DENIALS,
    LONGEST_SYMBOL,
    are_noun_and_adjective,
    are_opposites,
    denies,
    is_shouted,
)

_SIGNS = frozenset("+-")
_DOUBTS = frozenset("?¿~±≈")
_MOST_EDITS = 2  # between words that look alike


def described(
    ours: Sequence[Token], theirs: Sequence[Token], only_ours: list[int], only_theirs: list[int]
) -> list[Difference]:
    """The unpaired tokens are given by their places."""
    left, right = [ours[at] for at in only_ours], [theirs[at] for at in only_theirs]
    if _has_a_denial(left, right) and _has_a_denial(right, left):
        return [Difference(Kind.WORDS, _text(ours, only_ours), _text(theirs, only_theirs))]
    found = []
    for here, there in product(only_ours, only_theirs):
        if are_opposites(ours[here].key, theirs[there].key) and here in only_ours and there in only_theirs:
            found.append(Difference(Kind.OPPOSITE, ours[here].text, theirs[there].text))
            only_ours.remove(here)
            only_theirs.remove(there)
    left, right = [ours[at] for at in only_ours], [theirs[at] for at in only_theirs]
    if left and right and all(token.form != Form.WORD for token in left + right):
        kind = _of_symbols(ours, theirs, only_ours, only_theirs)
        return [*found, Difference(kind, _text(ours, only_ours), _text(theirs, only_theirs))]
    for tokens, places in ((ours, only_ours), (theirs, only_theirs)):
        has_words = any(tokens[place].form != Form.MARK for place in places)
        for place in [
            place for place in places if tokens[place].form == Form.MARK or tokens[place].key in DENIALS
        ]:
            # Among words that are named anyway, a plain mark needs no mention of its own.
            if (kind_of_mark := _of_mark(tokens, place)) and not (kind_of_mark == Kind.MARK and has_words):
                texts = (tokens[place].text, "") if tokens is ours else ("", tokens[place].text)
                found.append(Difference(kind_of_mark, *texts))
                places.remove(place)
    left, right = [ours[at] for at in only_ours], [theirs[at] for at in only_theirs]
    if left or right:
        kind = (
            Kind.SYMBOL
            if _is_no_plural(ours, left, right) or _is_no_plural(theirs, right, left)
            else _of_words(left, right)
        )
        found.append(Difference(kind, _text(ours, only_ours), _text(theirs, only_theirs)))
    return list(dict.fromkeys(found))


def initials_of(tokens: Sequence[Token]) -> tuple[str, str]:
    """The first letters of the words, without those of the fillers and with them."""
    words = [word for token in tokens for word in (*token.fillers, token.key)]
    return "".join(token.key[0] for token in tokens), "".join(word[0] for word in words)


def _text(tokens: Sequence[Token], places: Sequence[int]) -> str:
    runs: list[list[Token]] = []
    for place in places:
        if place - 1 not in places:
            runs.append([])
        runs[-1].append(tokens[place])
    return " ".join(map(quoted, runs))


def _has_a_denial(tokens: Sequence[Token], others: Sequence[Token]) -> bool:
    return any(
        token.key in DENIALS or any(denies(token.key, other.key) for other in others) for token in tokens
    )


def _of_symbols(
    ours: Sequence[Token], theirs: Sequence[Token], only_ours: Sequence[int], only_theirs: Sequence[int]
) -> Kind:
    """Numbers, letters and marks on both sides mean different things, unless one may be the other."""
    left, right = [ours[at] for at in only_ours], [theirs[at] for at in only_theirs]
    if _is_initial(ours, only_ours) and _is_initial(theirs, only_theirs):
        return Kind.ABBREVIATION  # A genus may have been renamed.
    if _readings(left) & _readings(right):
        return Kind.WORDS
    has_numbers = {any(token.form == Form.NUMBER for token in side) for side in (left, right)}
    if len(has_numbers) == 2 and _is_locant(ours, only_ours) and _is_locant(theirs, only_theirs):
        return Kind.WORDS  # Chemists give one position by a letter or by a number.
    are_marks = [all(token.form == Form.MARK for token in side) for side in (left, right)]
    are_signs = all(token.key in _SIGNS or token.key[0] in "<>" for token in left + right)
    return Kind.MARK if any(are_marks) and not are_signs else Kind.SYMBOL


def _is_initial(tokens: Sequence[Token], places: Sequence[int]) -> bool:
    after = tokens[places[0] + 1 : places[0] + 2]
    return len(places) == 1 and tokens[places[0]].form == Form.LETTER and bool(after) and "." in after[0].gap


def _is_locant(tokens: Sequence[Token], places: Sequence[int]) -> bool:
    after = tokens[places[-1] + 1 : places[-1] + 2]
    is_plain = all(tokens[place].form != Form.MARK or tokens[place].key == "," for place in places)
    return is_plain and bool(after) and after[0].gap == "-" and after[0].form == Form.WORD


def _readings(tokens: Sequence[Token]) -> set[str]:
    """Shared by a Greek letter and its Latin twin, a number and its ordinal, V and 5, and 0,5 and 0.5."""
    keys = [token.key[0] if token.form == Form.LETTER else token.key.removesuffix("th") for token in tokens]
    whole = "".join(keys).replace(",", ".").replace("v", "5").replace("x", "10")
    readings = {whole, whole.removeprefix("0")}
    if AMBIGUOUS.fullmatch(whole):
        readings |= {whole.replace(".", ""), whole.rstrip("0").rstrip(".")}
    if all(token.gap == "-" for token in tokens[1:]):  # 15-3 and 15.3
        readings.add(".".join(keys))
    return readings


def _of_mark(tokens: Sequence[Token], place: int) -> Kind | None:
    token, after = tokens[place], tokens[place + 1 : place + 2]
    is_before_a_number = bool(after) and after[0].form == Form.NUMBER
    if token.key in DENIALS:
        return None if token.key == "no" and (is_before_a_number or token.text.isupper()) else Kind.DENIAL
    if token.key == "-":
        is_minus = is_before_a_number and not after[0].gap and (place == 0 or token.gap != "")
        return Kind.DENIAL if is_minus else Kind.DOUBT
    if token.form == Form.MARK and not token.text.isalpha():
        return Kind.DOUBT if token.key in _DOUBTS else Kind.MARK
    return None


def _is_no_plural(tokens: Sequence[Token], long: Sequence[Token], short: Sequence[Token]) -> bool:
    """Whether a symbol only looks like a word's plural. Among other capitals, it may well be one."""
    if not len(long) == len(short) == 1 or short[0].text.isupper() or len(long[0].text) > LONGEST_SYMBOL:
        return False
    return long[0].text == f"{short[0].text.upper()}S" and not is_shouted(quoted(tokens))


def _of_words(left: Sequence[Token], right: Sequence[Token]) -> Kind:
    if not (left and right):
        return Kind.ONLY_IN_TERM if left else Kind.ONLY_IN_NAME
    if _abbreviates(left, right) or _abbreviates(right, left):
        return Kind.ABBREVIATION
    if len(left) == len(right) == 1:
        short, long = sorted((left[0], right[0]), key=lambda token: len(token.key))
        are_alike = OSA.distance(short.key, long.key) <= min(_MOST_EDITS, len(long.key) // 2)
        if are_alike and not are_noun_and_adjective(short.key, long.key):
            return Kind.SPELLING
    return Kind.WORDS


def _abbreviates(short: Sequence[Token], long: Sequence[Token]) -> bool:
    """Whether one token is the first letters of some words in a row."""
    if len(short) != 1 or short[0].form not in (Form.WORD, Form.LETTER):
        return False
    letters = short[0].key
    if len(letters) == 1:
        return len(long) == 1 and long[0].key.startswith(letters)
    return any(letters in initials for initials in initials_of(long))
