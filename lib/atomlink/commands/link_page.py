"""The review page of `link`."""

import pyarrow as pa

from atomlink.commands.link_verdicts import SheetVerdicts
from atomlink.config import Settings
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import NEW
from atomlink.lake.schemas import RESTRICTED
from atomlink.matching.decisions import without_names
from atomlink.matching.tasks.link.linker import LinkOptions
from atomlink.matching.verdicts.review import Review
from atomlink.report.html.concept_cards import Card, release_cards
from atomlink.report.html.review_page import MAX_ROWS, Offer, ReviewRow, review_page
from atomlink.results import Json

_CANDIDATES = 5


def link_page(
    verdicts: SheetVerdicts,
    answers: pa.Table,
    review: Review,
    options: LinkOptions,
    summary: Json,
    identity: str,
    settings: Settings,
) -> bytes:
    """Rows that share an id come once."""
    stored, listed = verdicts.stored, verdicts.rows
    first: dict[str, int] = {}
    for at, row_id in enumerate(listed.ids):
        if listed.names[at][0]:
            first.setdefault(row_id, at)
    found = dict(
        zip(
            first.values(),
            stored.without_restricted(answers, settings)
            .take(pa.array(first.values(), pa.int64()))
            .to_pylist(),
            strict=True,
        )
    )
    order = sorted(
        found, key=lambda at: (found[at]["link_status"] != Status.REVIEW, found[at]["link_confidence"] or 0)
    )
    shown, rejections = order[:MAX_ROWS], review.rejections
    others = stored.linker.candidates(
        [listed.names[at][0] for at in shown],
        [rejections.get(at, ()) for at in shown],
        options.wanted,
        _CANDIDATES,
    )
    # The row's own answer comes with the code that the output has.
    offers = {
        at: {row["link_concept"]: _offer(row)} if row["link_concept"] else {} for at, row in found.items()
    }
    for other in stored.without_restricted(others, settings).to_pylist():
        offers[shown[other["row"]]].setdefault(other["link_concept"], _offer(other))
    atoms = stored.atoms.untagged
    hidden = atoms.hidden(settings.report)
    restricted = (
        set(atoms.names.texts.filter(hidden).to_pylist()) - set(atoms.names.texts.filter(~hidden).to_pylist())
        if hidden.any()
        else set()
    )
    rows = [
        ReviewRow(
            listed.ids[at],
            listed.sources[at],
            listed.codes[at],
            Card([listed.names[at][0]], [listed.codes[at]] if listed.codes[at] else [], []),
            NEW if found[at]["link_status"] == Status.NO_MATCH else found[at]["link_concept"] or "",
            round(found[at]["link_confidence"] or 0, 3),
            found[at]["link_status"],
            without_names(reason) if _quotes_any(reason := found[at]["link_reason"], restricted) else reason,
            list(offers[at].values())[:_CANDIDATES],
        )
        for at in order
    ]
    cards = release_cards(
        atoms, {offer.concept for row in rows[:MAX_ROWS] for offer in row.candidates}, hidden
    )
    earlier = [verdict for at, standing in review.verdicts().items() if at in found for verdict in standing]
    return review_page(
        "link",
        f"Terms linked to {summary['release']}",
        summary,
        rows,
        cards,
        earlier,
        summary["release"],
        identity,
    )


def _offer(row: Json) -> Offer:
    name = row["link_name"] or RESTRICTED
    return Offer(
        row["link_concept"],
        round(row["link_confidence"] or 0, 3),
        row["link_source"],
        row["link_code"] or "",
        name,
    )


def _quotes_any(reason: str, names: set[str]) -> bool:
    """A name may hold quotation marks itself, so the text between any two of them is tried."""
    marks = [at for at, letter in enumerate(reason) if letter == '"'] if names else []
    return any(reason[start + 1 : end] in names for start in marks for end in marks if start < end)
