"""The review page of `link`."""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
import pyarrow as pa

from atomlink.commands.link_index import StoredLinker
from atomlink.config import Settings
from atomlink.formats.mappings.reviews import NEW
from atomlink.formats.mappings.statuses import Status
from atomlink.lake.release import Release
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.decisions import without_names
from atomlink.matching.linking.linker import LinkOptions
from atomlink.report.html.concept_cards import Card, release_cards
from atomlink.report.html.review_page import MAX_ROWS, EarlierVerdict, ReviewRow, review_page
from atomlink.results import Json
from atomlink.text.free_text import as_typed

_CANDIDATES = 5


def link_page(
    terms: pa.Array,
    answers: pa.Table,
    stored: StoredLinker,
    options: LinkOptions,
    summary: Json,
    settings: Settings,
) -> bytes:
    """Each term comes once."""
    first: dict[str, int] = {}
    for at, term in enumerate(terms.to_pylist()):
        first.setdefault(as_typed(term), at)
    first.pop("", None)
    found = answers.append_column("term", terms).take(pa.array(first.values(), pa.int64())).to_pylist()
    found.sort(key=lambda row: (row["link_status"] != Status.REVIEW, row["link_confidence"] or 0))
    offered = list(
        stored.linker.candidates([row["term"].strip() for row in found[:MAX_ROWS]], options.to, _CANDIDATES)
    )
    atoms = ReleaseView.of(Release(stored.atoms.location.parent), settings)
    hidden = atoms.hidden(settings.report)
    shown_as = without_names if hidden.any() else str  # A reason may quote any name.
    rows = [
        ReviewRow(
            "",
            "",
            Card([row["term"].strip()], [], []),
            NEW if row["link_status"] == Status.NO_MATCH else row["link_concept"],
            round(row["link_confidence"] or 0, 3),
            row["link_status"],
            shown_as(row["link_reason"]),
            [(concept, round(probability, 3)) for concept, probability in candidates],
        )
        for row, candidates in zip(found, chain(offered, repeat([])), strict=False)
    ]
    shown = {concept for row in rows[:MAX_ROWS] for concept in (row.answer, *dict(row.candidates))} - {NEW}
    title = f"Terms linked to {summary['release']}"
    return review_page(
        "link", title, summary, rows, release_cards(atoms, shown, hidden), list(_earlier(stored))
    )


def _earlier(stored: StoredLinker) -> Iterator[EarlierVerdict]:
    cuis, model = stored.linker.release.codes.cuis, stored.linker.examples
    if model:
        examples = model.examples.take(np.repeat(np.arange(len(model.examples.uses)), model.examples.uses))
        for term, cui in zip(
            examples.terms.to_pylist(), cuis.take(examples.concept).to_pylist(), strict=True
        ):
            yield "", "", term, cui, "accept", "", ""
    for term, concepts in stored.refusals.items():
        for concept in sorted(concepts):
            yield "", "", term, *((NEW, "accept") if concept < 0 else (str(cuis[concept]), "reject")), "", ""
