"""Pairs two names' tokens step by step, each step by one rule. What no step pairs is unexplained."""

from collections.abc import Callable, Sequence

from atomlink.text.differences import Difference, Explanation, Kind, unexplained
from atomlink.text.leftovers import described
from atomlink.text.parsing import OPTIONAL, PLACES, Form, Token, quoted, tokens_of
from atomlink.text.slips import is_slip
from atomlink.text.usage import Usage
from atomlink.text.word_forms import (
    DENIALS,
    LONGEST_SYMBOL,
    are_forms_of_one_word,
    are_opposites,
    case_matters,
    have_one_umlaut,
    is_plural_of,
    is_symbol,
    respelt,
)
from atomlink.text.word_order import Order, Pair, order_of

_MOST_TOKENS = 200  # Pairing takes quadratic time. Longer names must be equal.
_MOST_JOINED = 4
_SHORTEST_PART = 2
_LONGEST_HIDDEN_SYMBOL = 5  # among other words in capitals


class TokenPairing:
    def __init__(self, term: str, name: str, usage: Usage | None) -> None:
        self.term, self.name, self.usage = term, name, usage
        self.ours, self.theirs = tokens_of(term), tokens_of(name)
        self.pairs: list[Pair] = []
        self.found: list[Difference] = []
        # The places of the tokens that have no partner yet.
        self.only_ours: list[int] = []
        self.only_theirs: list[int] = []

    def differences(self) -> list[Difference]:
        if self.term == self.name:
            return []
        if not 0 < max(len(self.ours), len(self.theirs)) <= _MOST_TOKENS:
            return [Difference(Kind.WORDS, self.term, self.name)]
        self._pair_equal_keys()
        if self.only_ours or self.only_theirs:
            self._pair_joined_words()
            self._pair_by(self._form_of_one_word)
            if self.usage:
                self._pair_by(self._shown_by_usage)
        self.pairs.sort()
        order = order_of(self.ours, self.theirs, self.pairs)
        self._check_fillers()
        self._check_order(order)
        if self.only_ours or self.only_theirs:
            self.found += described(self.ours, self.theirs, self.only_ours, self.only_theirs)
        elif not unexplained(self.found):
            self._check_moved_fillers(order)
            self._check_dashes()
        return self.found

    def _pair_equal_keys(self) -> None:
        """A repeated token takes the partner that continues a run, if there is one."""
        keys: list[str | None] = [token.key for token in self.theirs]
        following = 0
        for here, token in enumerate(self.ours):
            if following < len(keys) and keys[following] == token.key:
                there = following
            elif token.key in keys:
                there = keys.index(token.key)
            else:
                self.only_ours.append(here)
                continue
            keys[there], following = None, there + 1
            self.pairs.append((here, there))
            if token.text != self.theirs[there].text:
                self._check_case(here, there)
        self.only_theirs = [there for there, key in enumerate(keys) if key is not None]

    def _check_case(self, here: int, there: int) -> None:
        ours, theirs = self.ours[here], self.theirs[there]
        if ours.text.lower() != theirs.text.lower():
            self.found.append(Difference(Kind.SPELLING, ours.text, theirs.text, Explanation.WRITING))
            return
        after = self.ours[here + 1 : here + 2]
        is_numbered = bool(after) and after[0].form == Form.NUMBER and not after[0].gap
        matters = (ours.form == Form.WORD or len(ours.text) == 1) and case_matters(
            ours.text, theirs.text, self.term, self.name, is_numbered
        )
        self.found.append(
            Difference(Kind.CASE, ours.text, theirs.text, None if matters else Explanation.WRITING)
        )

    def _pair_joined_words(self) -> None:
        """One name has a word that the other writes in parts."""
        if len(self.only_ours) + len(self.only_theirs) < 3:
            return
        for here, run in _joined(self.ours, self.only_ours, self.theirs, self.only_theirs):
            self.pairs.append((here, run[0]))
            parts = quoted([self.theirs[at] for at in run])
            self.found.append(Difference(Kind.SPELLING, self.ours[here].text, parts, Explanation.WRITING))
        for there, run in _joined(self.theirs, self.only_theirs, self.ours, self.only_ours):
            self.pairs.append((run[0], there))
            parts = quoted([self.ours[at] for at in run])
            self.found.append(Difference(Kind.SPELLING, parts, self.theirs[there].text, Explanation.WRITING))

    def _pair_by(self, explain: Callable[[int, int], Explanation | None]) -> None:
        for here in list(self.only_ours):
            for there in self.only_theirs:
                if explanation := explain(here, there):
                    self.only_ours.remove(here)
                    self.only_theirs.remove(there)
                    # An ordinal stands before its noun, and the same number after it.
                    if Form.ORDINAL not in (self.ours[here].form, self.theirs[there].form):
                        self.pairs.append((here, there))
                    is_swap = explanation in (Explanation.CATALOG, Explanation.EXAMPLES)
                    texts = self.ours[here].text, self.theirs[there].text
                    self.found.append(
                        Difference(Kind.WORDS if is_swap else Kind.SPELLING, *texts, explanation)
                    )
                    break

    def _form_of_one_word(self, here: int, there: int) -> Explanation | None:
        ours, theirs = self.ours[here], self.theirs[there]
        if ours.form == theirs.form == Form.WORD:
            one, other = respelt(ours.key), respelt(theirs.key)
            is_same = one[0] == other[0] and (
                one == other
                or have_one_umlaut(ours.text, theirs.text)
                or (is_plural_of(one, other) and self._is_only_plural(self.ours, here, theirs, self.term))
                or (is_plural_of(other, one) and self._is_only_plural(self.theirs, there, ours, self.name))
            )
        else:
            is_same = (
                ours.text.lower() == theirs.text.lower()  # An X was read as a number in only one.
                or _counts_the_same(self.ours, here, self.theirs, there)
                or _counts_the_same(self.theirs, there, self.ours, here)
            )
        return Explanation.WRITING if is_same else None

    def _is_only_plural(self, tokens: Sequence[Token], place: int, singular: Token, text: str) -> bool:
        """The S may be part of a symbol, and some catalogs name a class by the plural of its member."""
        plural = tokens[place]
        if is_symbol(plural.text, text) and not plural.text.endswith("s"):
            return False
        # Where capitals say nothing, the place does: a plural ends its phrase.
        if (
            plural.text.isupper()
            and len(plural.text) <= _LONGEST_HIDDEN_SYMBOL
            and not _ends_a_phrase(tokens, place)
        ):
            return False
        return not (self.usage and self.usage.edit_parts_concepts(plural.key, singular.key))

    def _shown_by_usage(self, here: int, there: int) -> Explanation | None:
        ours, theirs = self.ours[here], self.theirs[there]
        assert self.usage
        if not ours.form == theirs.form == Form.WORD:
            return None
        if explanation := self.usage.explanation_of_swap(ours.key, theirs.key):
            # Some catalogs merge subtypes, so synonyms never explain an opposite or a denial.
            is_reversed = are_opposites(ours.key, theirs.key) or not DENIALS.isdisjoint(
                (ours.key, theirs.key)
            )
            return None if is_reversed else explanation
        return Explanation.SLIP if is_slip(ours.text, theirs.text, self.term, self.name, self.usage) else None

    def _check_fillers(self) -> None:
        """Some may be left out, but no word of place at the start, and none stands for another."""
        ours = [word for token in self.ours for word in token.fillers]
        theirs = [word for token in self.theirs for word in token.fillers]
        if ours == theirs:
            return
        only_ours, only_theirs = (
            [word for word in dict.fromkeys(one) if one.count(word) > other.count(word)]
            for one, other in ((ours, theirs), (theirs, ours))
        )
        if only_ours or only_theirs:
            matters = (
                not OPTIONAL.issuperset(only_ours + only_theirs)
                or not (PLACES.isdisjoint(only_ours) or PLACES.isdisjoint(only_theirs))
                or any(
                    tokens and PLACES.intersection(tokens[0].fillers, only)
                    for tokens, only in ((self.ours, only_ours), (self.theirs, only_theirs))
                )
            )
            texts = " ".join(only_ours), " ".join(only_theirs)
            self.found.append(Difference(Kind.WORDS, *texts, None if matters else Explanation.WRITING))

    def _check_moved_fillers(self, order: Order) -> None:
        """Both names may have the same ones, before other words: `A and B C`, `A B and C`."""
        for here, there in self.pairs:
            ours, theirs = self.ours[here].fillers, self.theirs[there].fillers
            if ours != theirs:
                places = PLACES.intersection(ours), PLACES.intersection(theirs)
                has_moved = order == Order.SAME and set(ours) - OPTIONAL != set(theirs) - OPTIONAL
                if has_moved or (all(places) and places[0] != places[1]):
                    texts = (
                        " ".join((*ours, self.ours[here].text)),
                        " ".join((*theirs, self.theirs[there].text)),
                    )
                    self.found.append(Difference(Kind.WORDS, *texts))
                    return

    def _check_dashes(self) -> None:
        """Most only separate. One that may be a range or a minus must be in both names."""
        if "-" not in self.term and "-" not in self.name:
            return
        for here, there in self.pairs:
            is_ours = "-" in self.ours[here].gap
            if is_ours != ("-" in self.theirs[there].gap):
                tokens, place = (self.ours, here) if is_ours else (self.theirs, there)
                if place and _follows_a_range_or_minus(tokens, place):
                    self.found.append(Difference(Kind.MARK, *(("-", "") if is_ours else ("", "-"))))
                    return

    def _check_order(self, order: Order) -> None:
        if order == Order.SAME:
            return
        in_their_order = sorted(self.pairs, key=lambda pair: pair[1])
        moved = [pair for pair, other in zip(self.pairs, in_their_order, strict=True) if pair != other]
        places = [there for _, there in moved]
        self.found.append(
            Difference(
                Kind.REVERSAL if order == Order.REVERSED else Kind.ORDER,
                quoted(self.ours[moved[0][0] : moved[-1][0] + 1]),
                quoted(self.theirs[min(places) : max(places) + 1]),
                Explanation.WRITING if order == Order.INVERTED else None,
            )
        )


def _joined(
    wholes: Sequence[Token], unpaired: list[int], parts: Sequence[Token], unpaired_parts: list[int]
) -> list[tuple[int, range]]:
    """Each unpaired word that is a run of the other name's unpaired tokens. Both lists lose them."""
    found = []
    for at in list(unpaired):
        whole = wholes[at].key
        for start in [start for start in unpaired_parts if parts[start].key[:2] in (whole[:1], whole[:2])]:
            spelt, end = parts[start].key, start + 1
            while end in unpaired_parts and end - start < _MOST_JOINED and len(spelt) < len(whole):
                if not _may_join(parts[end - 1], parts[end]):
                    break
                spelt, end = spelt + parts[end].key, end + 1
            if end > start + 1 and whole.isalpha() and are_forms_of_one_word(spelt, whole):
                found.append((at, range(start, end)))
                unpaired.remove(at)
                unpaired_parts[:] = [place for place in unpaired_parts if not start <= place < end]
                break
    return found


def _may_join(before: Token, token: Token) -> bool:
    """A single letter before a space may be an article: `a typical` is not `atypical`.

    A capital S after a space names a type, and makes no plural.
    """
    if token.gap == " " and token.text == "S" and not before.text.isupper():
        return False
    return not token.fillers and (
        token.gap in ("", "-", "'", ".") or (token.gap == " " and len(before.key) >= _SHORTEST_PART)
    )


def _follows_a_range_or_minus(tokens: Sequence[Token], place: int) -> bool:
    """For a token with a dash before it: `45-50`, `C3-C7`, `ER - PR +`."""
    before, token, after = tokens[place - 1], tokens[place], tokens[place + 1 : place + 2]
    if token.is_attached:
        is_numbered = bool(after) and after[0].form == Form.NUMBER and not after[0].gap
        if is_numbered or token.text.isdigit():
            return before.text.isdigit()
        return before.form == token.form == Form.NUMBER
    is_short_symbol = before.text.isupper() and len(before.text) <= LONGEST_SYMBOL
    has_a_plus = any(other.text == "+" for other in tokens)
    return before.form != Form.WORD or token.form == Form.NUMBER or is_short_symbol or has_a_plus


def _ends_a_phrase(tokens: Sequence[Token], place: int) -> bool:
    return place + 1 == len(tokens) or tokens[place + 1].starts_a_phrase


def _counts_the_same(tokens: Sequence[Token], place: int, others: Sequence[Token], ordinal: int) -> bool:
    """Whether a number follows what its ordinal leads: `rib 2`, but neither `2 ribs` nor `rib type 2`."""
    number = tokens[place]
    if others[ordinal].key != f"{number.key}th" or number.form != Form.NUMBER or number.fillers:
        return False
    last = next(at for at in range(ordinal, len(others)) if _ends_a_phrase(others, at))
    counted = [respelt(token.key) for token in others[ordinal + 1 : last + 1]]
    before = [respelt(token.key) for token in tokens[:place]]
    return _ends_a_phrase(tokens, place) and bool(counted) and before[-len(counted) :] == counted
