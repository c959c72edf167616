"""The one way in which verdicts are merged: the newer wins, and two that never saw each other conflict.

Newer means a higher round, which is one more than that of whatever the person saw on the row.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from atomlink.errors import InputError
from atomlink.formats.mappings.verdicts import Verdict, Word, next_round, seen_of
from atomlink.matching.catalog.catalog import NONE

# In place of a concept, beside NONE for NEW.
IGNORED, ABSENT = -2, -3


class Target(NamedTuple):
    """What a verdict's concept or code is in this release."""

    concept: int
    entry: int = NONE  # the code, if one was given
    change: str = ""  # merged, moved or retired
    doubt: str = ""  # why the verdict cannot be applied as it stands


class Bound(NamedTuple):
    row: int
    target: Target
    verdict: Verdict


@dataclass
class Review:
    """By row. All but `standing` follow from that."""

    standing: dict[int, list[Bound]] = field(default_factory=dict)
    deciding: dict[int, list[Bound]] = field(default_factory=dict)
    rejected: set[tuple[int, int]] = field(default_factory=set)
    objections: dict[int, str] = field(default_factory=dict)  # why a row needs another look

    @property
    def accepted(self) -> dict[int, int]:
        """The concept, or NONE for NEW, or IGNORED."""
        return {row: bounds[0].target.concept for row, bounds in self.deciding.items()}

    @property
    def rejections(self) -> dict[int, list[int]]:
        """The concepts that each row must never be offered."""
        rejections = defaultdict(list)
        for row, concept in sorted(self.rejected):
            if concept >= 0:
                rejections[row].append(concept)
        return dict(rejections)

    def verdicts(self) -> dict[int, list[Verdict]]:
        return {row: [bound.verdict for bound in bounds] for row, bounds in sorted(self.standing.items())}

    def uncovered(self, others: Iterable[Bound]) -> Verdict | None:
        """One of the others that this review neither has, nor has replaced by a newer one."""
        for other in others:
            bounds = self.standing.get(other.row, ())
            if not any(_covers(own, other) for own in bounds):
                return other.verdict
        return None


def merged(
    files: Sequence[Sequence[Bound]], stored: Sequence[Bound] = (), one_answer: bool = True, release: str = ""
) -> Review:
    """`stored` are the verdicts in the outputs, which only say how new a verdict without a round is.

    Such a verdict is taken to be on this `release`.
    """
    by_row, known = defaultdict[int, list[Bound]](list), defaultdict[int, list[Bound]](list)
    for bound in stored:
        known[bound.row].append(bound)
    for file in files:
        for bound in (own for own in file if own.verdict.round):
            by_row[bound.row].append(bound)
        unnumbered = (own for own in file if not own.verdict.round)
        numbered = [new for own in unnumbered if (new := _numbered(own, by_row[own.row] + known[own.row]))]
        _check_agreement(numbered, one_answer)
        for bound in numbered:
            by_row[bound.row].append(bound)
    review = Review()
    for row, bounds in by_row.items():
        standing = bounds if len(bounds) == 1 else _standing(bounds, one_answer)
        review.standing[row] = [
            own
            if own.verdict.release or own.target.change
            else own._replace(verdict=own.verdict._replace(release=release))
            for own in standing
        ]
        _apply(review, row, one_answer)
    return review


def _numbered(bound: Bound, earlier: Sequence[Bound]) -> Bound | None:
    """A verdict that does not know what its author saw comes after the `earlier`, unless it is older."""
    verdict, before = bound.verdict, [own.verdict for own in earlier]
    number = next_round(before, verdict.verdict == Word.NOTE) if before else 1
    for other in earlier:
        theirs = other.verdict
        disputes = _contradict(bound, other, True) or (verdict.verdict == Word.FLAG and theirs.verdict)
        if disputes and "" < verdict.date < theirs.date:
            return None
        is_repeated = _are_equal(bound, other) and not verdict.date > theirs.date > ""
        if is_repeated or (disputes and "" < verdict.date == theirs.date):
            return bound._replace(verdict=verdict._replace(round=theirs.round, seen=theirs.seen))
    return Bound(bound.row, bound.target, verdict._replace(round=number, seen=seen_of(before)))


def _check_agreement(bounds: Sequence[Bound], one_answer: bool) -> None:
    by_row = defaultdict[int, list[Bound]](list)
    for bound in bounds:
        for other in by_row[bound.row]:
            if _contradict(bound, other, one_answer) and not (bound.verdict.date or other.verdict.date):
                raise InputError(
                    f"{bound.verdict.place}: this contradicts the verdict at {other.verdict.place}."
                )
        by_row[bound.row].append(bound)


def _standing(bounds: Sequence[Bound], one_answer: bool) -> list[Bound]:
    standing: list[Bound] = []
    for bound in sorted(
        bounds, key=lambda own: (-own.verdict.round, not own.verdict.reviewer, own.verdict.date)
    ):
        is_replaced = any(_replaces(other, bound, one_answer) for other in bounds)
        if not is_replaced and not any(_are_equal(other, bound) for other in standing):
            standing.append(bound)
    return standing[::-1]


def _apply(review: Review, row: int, one_answer: bool) -> None:
    standing = review.standing[row]
    answers = [own for own in standing if own.verdict.verdict in (Word.ACCEPT, Word.IGNORE)]
    answers = [own for own in answers if not own.target.doubt] or answers
    for at, bound in enumerate(standing):
        if bound.verdict.verdict == Word.FLAG:
            review.objections[row] = _said(bound.verdict)
        for other in standing[:at]:
            if _contradict(bound, other, one_answer):
                review.objections[row] = (
                    f"reviewers disagree: {_said(other.verdict)}, and {_said(bound.verdict)}"
                )
    if answers and answers[0].target.doubt:
        review.objections.setdefault(row, answers[0].target.doubt)
    if answers and row not in review.objections:
        review.deciding[row] = answers[::-1]
    wanted = {own.target.concept for own in answers}
    for bound in standing:
        if bound.verdict.verdict == Word.REJECT and bound.target.concept not in (*wanted, ABSENT):
            review.rejected.add((row, bound.target.concept))


def _said(verdict: Verdict) -> str:
    past = {Word.ACCEPT: "accepted", Word.REJECT: "rejected", Word.IGNORE: "ignored", Word.FLAG: "flagged"}
    who = verdict.reviewer or verdict.place.rpartition("/")[2] or "a reviewer"
    return f"{who} {past[Word(verdict.verdict)]} {verdict.target}"


def _have_one_target(one: Bound, other: Bound) -> bool:
    ours, theirs = one.target, other.target
    if ours.concept == theirs.concept == ABSENT:
        return one.verdict.target == other.verdict.target
    return ours.concept == theirs.concept and (
        ours.entry == theirs.entry or NONE in (ours.entry, theirs.entry)
    )


def _are_equal(one: Bound, other: Bound) -> bool:
    ours, theirs = one.verdict, other.verdict
    has_the_rest = theirs.comment in ("", ours.comment) and theirs.new_concept in ("", ours.new_concept)
    if ours.verdict == theirs.verdict == Word.NOTE:
        return (ours.comment, ours.new_concept) == (theirs.comment, theirs.new_concept)
    return ours.verdict == theirs.verdict and _have_one_target(one, other) and has_the_rest


def _contradict(one: Bound, other: Bound, one_answer: bool) -> bool:
    words = {one.verdict.verdict, other.verdict.verdict}
    if Word.NOTE in words or Word.FLAG in words or words == {Word.REJECT}:
        return False
    if Word.REJECT in words:
        is_of_one_concept = one.target.concept == other.target.concept != ABSENT or _have_one_target(
            one, other
        )
        # Where two concepts have since merged, accepting one and rejecting the other was no contradiction.
        has_merged = (
            "merged" in (one.target.change, other.target.change)
            and one.verdict.target != other.verdict.target
        )
        return Word.ACCEPT in words and is_of_one_concept and not has_merged
    may_stand_together = not one_answer and min(one.target.concept, other.target.concept) >= 0
    return len(words) > 1 or not (_have_one_target(one, other) or may_stand_together)


def _replaces(newer: Bound, older: Bound, one_answer: bool) -> bool:
    ours, theirs = newer.verdict, older.verdict
    if not _comes_after(ours, theirs):
        return False
    if Word.NOTE in (ours.verdict, theirs.verdict):
        return ours.verdict == theirs.verdict
    is_renewed = ours.verdict == theirs.verdict and _have_one_target(newer, older)
    return is_renewed or theirs.verdict == Word.FLAG or _contradict(newer, older, one_answer)


def _comes_after(ours: Verdict, theirs: Verdict) -> bool:
    """Whether our author knew of the other verdict."""
    if not theirs.round:
        return theirs.date <= ours.date
    has_one_author = "" != ours.reviewer == theirs.reviewer or _is_of_one_file(ours, theirs)
    if has_one_author and ours.date > theirs.date > "" and ours.round >= theirs.round:
        return True
    # SSSOM keeps only the round.
    return ours.round > theirs.round and (not ours.seen or theirs.key in ours.seen.split())


def _is_of_one_file(ours: Verdict, theirs: Verdict) -> bool:
    """Whether both are edits of one cell as atomlink wrote it, in two saves of a file."""
    return "" != ours.origin == theirs.origin and (ours.round, ours.seen) == (theirs.round, theirs.seen)


def _covers(given: Bound, stored: Bound) -> bool:
    ours, theirs = given.verdict, stored.verdict
    is_corrected = _is_of_one_file(ours, theirs) and (ours.verdict == Word.NOTE) == (
        theirs.verdict == Word.NOTE
    )
    return is_corrected or _are_equal(given, stored) or _replaces(given, stored, True)
