"""The page in which the decisions of `insert`, `link` and `align` are reviewed."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

from atomlink.formats.mappings.verdicts import COLUMNS, NEW, Verdict
from atomlink.matching.tasks.explanations import Decision
from atomlink.matching.verdicts.review import Review
from atomlink.matching.verdicts.rows import Rows
from atomlink.report.html.concept_cards import Card, entry_cards
from atomlink.report.html.pages import render

PAGE, MAX_ROWS = "report.html", 100_000
Command = Literal["insert", "link", "align"]


class Offer(NamedTuple):
    """A candidate, with the code and the name that the page shows for it, if it is for one code."""

    concept: str
    probability: float
    source: str = ""
    code: str = ""
    name: str = ""


class ReviewRow(NamedTuple):
    id: str
    source: str
    code: str
    card: Card
    answer: str  # a concept, NEW, or nothing
    confidence: float
    status: str
    reason: str
    candidates: list[Offer]


def concepts_of(decision: Decision) -> Iterator[str]:
    return filter(None, (decision.concept, *(own.concept for own in decision.candidates)))


def decisions_page(
    command: Command,
    title: str,
    summary: Mapping[str, object],
    decisions: Sequence[Decision],
    cards: Mapping[str, Card],
    review: Review,
    listed: Rows,
    release: str,
    identity: str,
) -> bytes:
    id_of = dict(zip(zip(listed.sources, listed.codes, strict=True), listed.ids, strict=True))
    rows = [
        ReviewRow(
            id_of[own.entry.source, own.entry.code],
            own.entry.source,
            own.entry.code,
            card,
            own.answer if command == "insert" else own.concept or NEW,
            round(own.confidence, 3),
            own.status,
            own.reason,
            [Offer(candidate.concept, round(candidate.probability, 3)) for candidate in own.candidates],
        )
        for own, card in zip(decisions, entry_cards([own.entry for own in decisions]), strict=True)
    ]
    earlier = [verdict for verdicts in review.verdicts().values() for verdict in verdicts]
    return review_page(command, title, summary, rows, cards, earlier, release, identity)


def review_page(
    command: Command,
    title: str,
    summary: Mapping[str, object],
    rows: Sequence[ReviewRow],
    cards: Mapping[str, Card],
    verdicts: Sequence[Verdict],
    release: str,
    identity: str,
) -> bytes:
    """Rows to review come first, and of them the least certain.

    The browser keeps unsaved work under the `identity`, which stays when the same list is run again.
    """
    order = sorted(range(len(rows)), key=lambda at: (rows[at].status != "review", rows[at].confidence))
    data = json.dumps(
        {
            "release": release,
            "columns": COLUMNS,
            "rows": [rows[at] for at in order[:MAX_ROWS]],
            "cards": cards,
            # The saved file holds these too, and so is all that the command needs.
            "earlier": [verdict[: len(COLUMNS)] for verdict in verdicts],
        },
        ensure_ascii=False,
        separators=(",", ":"),
    )
    return render(
        "review.html",
        title=title,
        command=command,
        summary=summary,
        left_out=max(0, len(rows) - MAX_ROWS),
        statuses=sorted({row.status for row in rows}),
        data=Markup(data.replace("<", "\\u003c")),  # No name can end the script element.
        key=hashlib.sha256(f"{command} {identity}".encode()).hexdigest()[:16],
    )
