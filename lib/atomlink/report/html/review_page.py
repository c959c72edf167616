"""The page in which the decisions of `insert`, `link` and `align` are reviewed."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

from atomlink.formats.mappings.reviews import NEW
from atomlink.matching.tasks.explanations import Decision
from atomlink.report.html.concept_cards import Card, entry_cards
from atomlink.report.html.pages import render

PAGE, MAX_ROWS = "report.html", 100_000
Command = Literal["insert", "link", "align"]
# Its source, code, term, concept and word, a new concept that was stated, and a comment.
EarlierVerdict = tuple[str, str, str, str, str, str, str]


class ReviewRow(NamedTuple):
    source: str
    code: str
    card: Card
    answer: str  # a concept, NEW, or nothing
    confidence: float
    status: str
    reason: str
    candidates: list[tuple[str, float]]


def concepts_of(decision: Decision) -> Iterator[str]:
    return filter(None, (decision.concept, *(own.concept for own in decision.candidates)))


def decisions_page(
    command: Command,
    title: str,
    summary: Mapping[str, object],
    decisions: Sequence[Decision],
    cards: Mapping[str, Card],
    verdicts: Sequence[tuple[int, str, str, str, str]],
) -> bytes:
    """Each of the `verdicts` starts with the row that it is on."""
    rows = [
        ReviewRow(
            own.entry.source if command == "insert" else "",
            own.entry.code if command == "insert" else own.entry.curie,
            card,
            own.answer if command == "insert" else own.concept or NEW,
            round(own.confidence, 3),
            own.status,
            own.reason,
            [(candidate.concept, round(candidate.probability, 3)) for candidate in own.candidates],
        )
        for own, card in zip(decisions, entry_cards([own.entry for own in decisions]), strict=True)
    ]
    earlier = [
        (rows[own[0]].source, rows[own[0]].code, rows[own[0]].card.names[0], *own[1:]) for own in verdicts
    ]
    return review_page(command, title, summary, rows, cards, earlier)


def review_page(
    command: Command,
    title: str,
    summary: Mapping[str, object],
    rows: Sequence[ReviewRow],
    cards: Mapping[str, Card],
    verdicts: Sequence[EarlierVerdict],
) -> bytes:
    """Rows to review come first, and of them the least certain."""
    order = sorted(range(len(rows)), key=lambda at: (rows[at].status != "review", rows[at].confidence))
    data = json.dumps(
        {
            "command": command,
            "rows": [rows[at] for at in order[:MAX_ROWS]],
            "cards": cards,
            # The saved file holds these too, and so is all that the command needs.
            "earlier": verdicts,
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
        key=hashlib.sha256(data.encode()).hexdigest()[:16],
    )
