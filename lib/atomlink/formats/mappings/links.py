"""The columns that `link` adds, and its answers as mappings between two vocabularies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.curies import concept_identity, table_identity
from atomlink.formats.mappings import sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import NEW, Verdict, Word, comment_of, row_ids
from atomlink.formats.tabular.tables import ROUNDED
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.terms import NO_SOURCE, PLACEHOLDER, code_for

STATUSES = Status.ACCEPTED, Status.REVIEW, Status.NO_MATCH
LINK_COLUMNS = pa.schema(
    (f"link_{name}", pa.float64() if name == "confidence" else pa.string())
    for name in ("concept", "name", "source", "code", "confidence", "status", "reason")
)
REVIEW_COLUMNS = ("link_rejected", "link_reviewer", "link_comment", "link_record")


class Link(NamedTuple):
    row: str
    own_source: str
    own_code: str
    term: str
    concept: str | None
    name: str | None
    source: str | None
    code: str | None
    confidence: float | None
    status: str
    iri: str | None  # of the code, if its file gave one
    verdict: Verdict | None  # that decided it
    standing: Sequence[Verdict]

    @property
    def comment(self) -> str:
        return comment_of(self.standing)

    @property
    def has_no_match(self) -> bool:
        """That a person rejected the only candidate does not say that there is no other."""
        is_open = not self.verdict and any(own.verdict == Word.REJECT for own in self.standing)
        return self.status == Status.NO_MATCH and not is_open


def sheet_ids(sheet: TermSheet) -> pa.Array:
    """Rows with one source, code and term are one row. In Usagi's file, each is a target of its own."""
    identity = [sheet.own("source"), sheet.own("code"), pc.utf8_trim_whitespace(sheet.terms)]
    ids = row_ids(*identity)
    if not sheet.is_usagis:
        return ids
    seen, turns = Counter[str](), []
    for row in ids.to_pylist():
        turns.append(str(seen[row]))
        seen[row] += 1
    return pc.if_else(pc.equal(pa.array(turns, pa.string()), "0"), ids, row_ids(*identity, turns))


def links_of(
    sheet: TermSheet,
    answers: pa.Table,
    iris: pa.Array,
    deciding: Mapping[int, Verdict],
    standing: Mapping[int, Sequence[Verdict]],
) -> Iterator[Link]:
    """One for each row. A row without a code of its own gets one from its term."""
    columns = (
        sheet_ids(sheet),
        sheet.own("source"),
        sheet.own("code"),
        sheet.terms,
        *answers.columns[:6],
        iris,
    )
    for at, (row, source, code, term, *answer) in enumerate(
        zip(*(own.to_pylist() for own in columns), strict=True)
    ):
        if ROUNDED.fullmatch(code):
            raise InputError(f"The code of {term!r} is {code}, rounded by a spreadsheet. Save codes as text.")
        code = code_for(term.strip()) if PLACEHOLDER.fullmatch(code) or not code else code
        yield Link._make(
            (row, source or NO_SOURCE, code, term.strip(), *answer, deciding.get(at), standing.get(at, ()))
        )


def decided_links(links: Sequence[Link]) -> list[Link]:
    """What the exports hold: each code's one answer, or all those that people gave it."""
    by_code = defaultdict[tuple[str, str], dict[str, Link]](dict)
    for link in links:
        if link.term and not (link.verdict and link.verdict.verdict == Word.IGNORE):
            by_code[link.own_source, link.own_code].setdefault(link.row, link)
    decided, open_codes = list[Link](), 0
    for rows in by_code.values():
        judged = [link for link in rows.values() if link.verdict] or list(rows.values())
        accepted = {(link.concept, link.code): link for link in judged if link.status == Status.ACCEPTED}
        if accepted and (len(accepted) == 1 or judged[0].verdict):
            decided += accepted.values()
        elif all(link.has_no_match for link in judged):
            decided.append(judged[0])
        else:
            open_codes += 1
    if open_codes:
        say(
            f"The exports leave out {open_codes:,} code(s) that are still to review, or whose terms disagree."
        )
    return decided


def target_of(concept: str | None, source: str | None, code: str | None, name: str = "") -> sssom.Reference:
    return sssom.Reference(
        *(table_identity(source or "", code) if code else concept_identity(concept or "")), name
    )


def as_mappings(links: Sequence[Link], decided: Sequence[Link]) -> Iterator[sssom.Mapping]:
    """A term without a match may be any text, such as a patient's name, so only its code is given."""
    for link in decided:
        own = table_identity(link.own_source, link.own_code)
        if link.status == Status.ACCEPTED:
            target = target_of(link.concept, link.source, link.code, link.name or "")
            target = target._replace(iri=link.iri or target.iri)
            yield sssom.Mapping(sssom.Reference(*own, link.term), target, link.confidence or 0, link.verdict)
        else:
            confidence = 1 if link.verdict else 1 - (link.confidence or 0)
            yield sssom.Mapping(sssom.Reference(*own), None, confidence, link.verdict)
    for link in {link.row: link for link in links}.values():
        for verdict in link.standing:
            if verdict.verdict == Word.REJECT and verdict.concept != NEW:
                target = target_of(verdict.concept, verdict.target_source, verdict.target_code)
                own = table_identity(link.own_source, link.own_code)
                yield sssom.Mapping(sssom.Reference(*own), target, verdict=verdict, is_rejected=True)
