"""The verdicts in one row of a table. Only what a person changed or marked is one."""

import re
from collections.abc import Mapping
from decimal import Decimal

from atomlink.errors import InputError
from atomlink.formats.mappings.records import Record
from atomlink.formats.mappings.verdicts import NEW, Verdict, Word, comment_of, next_round, seen_of
from atomlink.formats.tabular.tables import read_flag

_NONE = "none"  # accepts NEW
_WORDS: dict[str, str] = {
    **dict.fromkeys(("accept", "accepted", "approved", "reviewed", "ok"), Word.ACCEPT),
    **dict.fromkeys(("reject", "rejected"), Word.REJECT),
    **dict.fromkeys(("ignore", "ignored"), Word.IGNORE),
    **dict.fromkeys(("flag", "flagged", "review"), Word.FLAG),
    **dict.fromkeys(("new", "no_match", "no match"), _NONE),
    **dict.fromkeys(("", "unchecked"), Word.NOTE),
}
# An output without records tells by its reasons which rows atomlink accepted itself.
_OWN_ACCEPTANCE = re.compile(r"same as (?!an example)|read as |one slip from |close to |the code of ")

_TARGET = ("concept", "target_source", "target_code")

Cells = Mapping[str, str]


def code_value(code: str) -> object:
    """Equal for the codes that a spreadsheet makes the same, as it does 250 and 250.00."""
    return Decimal(code.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d*)?", code, re.ASCII) else code


def as_written(stated: Verdict, written: Record) -> Verdict:
    """A new verdict on the answer that the row was written with."""
    return stated._replace(
        row=written.row,
        release=written.release,
        concept=written.concept,
        target_source=written.target_source,
        target_code=written.target_code,
        new_concept="",
        comment="",
        seen=seen_of(written.verdicts),
        round=next_round(written.verdicts),
    )


def edits_in(cells: Cells, written: Record, stated: Verdict, status_column: str) -> list[Verdict]:
    """What differs from the record. `stated` has the row's cells in its fields."""
    status = cells.get("status", written.status)
    marked = cells.get("verdict") or (status if status.lower() != written.status else "")
    # Most rows are as they were written.
    was_noted = comment_of(written.verdicts) if written.verdicts else ""
    comment = cells.get("comment", was_noted)
    if not (marked or comment != was_noted or stated.new_concept) and all(
        cells.get(name, getattr(written, name)) == getattr(written, name) for name in _TARGET
    ):
        return []
    word = _word(marked, "the verdict" if cells.get("verdict") else status_column, stated.place)
    shown = as_written(stated, written)
    if any(shown.reviewer == own.reviewer for own in written.verdicts):  # atomlink wrote that name there.
        shown = shown._replace(reviewer="")
    target = _changed_target(cells, shown)
    if word == Word.REJECT and not (target or shown.target):  # What is rejected is that there is no match.
        shown = shown._replace(concept=NEW)
    if target and word == Word.REJECT and cells.get("verdict"):
        raise InputError(
            f"{stated.place}: the concept was changed to {target.target}, and the verdict rejects. "
            "To take the new concept, write accept."
        )
    is_emptied = any(getattr(shown, name) and cells.get(name) == "" for name in ("concept", "target_code"))
    if target and word != Word.IGNORE:
        edits = [shown._replace(verdict=Word.REJECT)] if word == Word.REJECT and shown.target else []
        edits.append(target._replace(verdict=Word.ACCEPT, is_typed=True))
    elif word or is_emptied:
        edits = [_with_word(shown, word or Word.REJECT)]
    else:
        edits = []
    # The numbers that atomlink gives new concepts are no one's verdict.
    group = "" if re.fullmatch(r"NEW\d{6}", stated.new_concept) and not edits else stated.new_concept
    edits = [own._replace(new_concept=group) if own.concept == NEW else own for own in edits]
    is_grouped = group and group not in [own.new_concept for own in (*edits, *written.verdicts)]
    if is_grouped or comment != was_noted:
        note = _with_word(shown, Word.NOTE)._replace(comment=comment, new_concept=group)
        edits.append(note._replace(round=next_round(written.verdicts, is_note=True)))
    return edits


def stated_in(cells: Cells, stated: Verdict, status_column: str) -> list[Verdict]:
    """For a row without a record. If nothing in the table can mark a row, all its rows count."""
    column = "verdict" if "verdict" in cells else "status"
    marked = cells.get(column, Word.ACCEPT)
    word = _word(marked, "the verdict" if column == "verdict" else status_column, stated.place)
    if "reason" in cells:
        is_unmarked = marked in ("review", "no_match") or (
            marked == "accepted" and _OWN_ACCEPTANCE.match(cells["reason"])
        )
        was_blank = not (cells.get("name") or cells.get("confidence"))
        if is_unmarked and stated.target and was_blank:
            return [stated]
        if (is_unmarked or word == Word.REJECT) and stated.target and cells.get("name"):
            return [stated._replace(verdict=Word.NOTE if is_unmarked else word, shown_name=cells["name"])]
        if word == Word.ACCEPT:  # If its code and its concept disagree, the name tells which was changed.
            stated = stated._replace(shown_name=cells.get("name", ""))
        if is_unmarked and cells["reason"] != "a reviewer decided this":
            word = Word.NOTE
    elif marked.lower() == "review":
        word = Word.NOTE
    if word == Word.NOTE and not (stated.comment or stated.new_concept or stated.round):
        return []
    return [_with_word(stated, word)]


def _changed_target(cells: Cells, shown: Verdict) -> Verdict | None:
    """With just the part that was typed, as the other part belongs to what stood there before."""
    concept, code, source = (cells.get(name, "") for name in ("concept", "target_code", "target_source"))
    concept = NEW if concept.upper() == NEW else concept
    has_other_concept = concept not in ("", shown.concept)
    if code and (
        code_value(code) != code_value(shown.target_code) or source not in ("", shown.target_source)
    ):
        return shown._replace(
            concept=concept if has_other_concept else "", target_source=source, target_code=code
        )
    return shown._replace(concept=concept, target_source="", target_code="") if has_other_concept else None


def _with_word(verdict: Verdict, word: str) -> Verdict:
    if word in (Word.ACCEPT, Word.REJECT):
        if not verdict.target:
            raise InputError(f"{verdict.place}: the concept is empty. Write a code, a CUI or {NEW}.")
        return verdict._replace(verdict=word)
    untargeted = verdict._replace(concept="", target_source="", target_code="")
    return (
        untargeted._replace(verdict=Word.ACCEPT, concept=NEW)
        if word == _NONE
        else untargeted._replace(verdict=word)
    )


def _word(text: str, column: str, place: str) -> str:
    if (word := _WORDS.get(text.lower())) is not None:
        return word
    if (flag := read_flag(text)) is None:
        raise InputError(
            f"{place}: {column} is {text!r}, expected accept, reject, ignore, new, review or nothing."
        )
    return Word.ACCEPT if flag else Word.REJECT
