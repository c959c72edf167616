"""The page that `insert` and `align` write."""

from collections.abc import Mapping, Sequence

from atomlink.matching.tasks.decisions import Decision
from atomlink.report.html.pages import render

_MAX_DECISIONS = 20_000  # A browser slows down past this.


def decisions_page(
    title: str, summary: Mapping[str, object], decisions: Sequence[Decision], no_match: str
) -> bytes:
    """The least certain come first."""
    shown = sorted(decisions, key=lambda decision: decision.confidence)[:_MAX_DECISIONS]
    statuses = sorted({decision.status for decision in shown})
    values = {"decisions": shown, "total": len(decisions), "statuses": statuses, "no_match": no_match}
    return render("decisions.html", title=title, summary=summary, **values)
