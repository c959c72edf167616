"""Mappings that a user trusts: a table of `term` and `code`, or a reviewed output of `link`."""

from typing import Literal, NamedTuple

from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.limits import check_name
from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import read_table
from atomlink.formats.tabular.terms import TERM_HEADERS
from atomlink.formats.tabular.writers import from_sheet_text
from atomlink.storage import Location

_COLUMNS = Columns(
    ("term",),
    ("code", "source", *LINK_COLUMNS.names),
    dict.fromkeys(TERM_HEADERS, "term"),
    dict.fromkeys(("target_code", "concept", "cui"), "code"),
    has_notes=True,
)
Verdict = Literal["accept", "reject", "new", "ignore", "review", "no_match"]
_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("accepted", "accept", "approved", "reviewed", "ok", "yes", "y", "true", "1"), "accept"),
    **dict.fromkeys(("rejected", "reject", "no", "n", "false", "0"), "reject"),
    **dict.fromkeys(("ignored", "ignore"), "ignore"),
    **dict.fromkeys(("review", ""), "review"),
    "no_match": "no_match",
    "new": "new",
}


class Example(NamedTuple):
    term: str
    code: str
    source: str
    place: str
    # Only in an output of `link`:
    concept: str = ""
    shown_name: str = ""
    verdict: Verdict = "accept"
    was_guessed: bool = False


def read_examples(file: Location) -> list[Example]:
    table = read_table(file, _COLUMNS)
    header = table.header or []
    is_output = "link_code" in header or "link_concept" in header
    if not (is_output or "code" in header):
        raise InputError(
            f"--examples: {file} needs the columns term and code, or those that `link` writes. "
            "Name others with --column example_term=HEADER and --column example_code=HEADER."
        )
    # The other cells of an output are the user's own, and need not be readable as codes.
    used = [name if not is_output or name == "term" or name.startswith("link_") else "" for name in header]
    examples = []
    for row in table.rows:
        cells = {name: from_sheet_text(cell) for name, cell in table.by_column(row, used).items()}
        term, place = check_name(cells["term"], table.place(row)), table.place(row)
        if not is_output:
            example = Example(term, cells.get("code", ""), cells.get("source", ""), place)
        else:
            verdict = _verdict(cells.get("link_status", "accepted"), place)
            code, source, concept, name = (
                cells.get(f"link_{own}", "") for own in ("code", "source", "concept", "name")
            )
            example = Example(
                term, code, source, place, concept, name, verdict, bool(cells.get("link_confidence"))
            )
        if example.term and (example.code or example.concept or example.verdict in ("new", "ignore")):
            examples.append(example)
    if left_out := len(table.rows) - len(examples):
        say(f"{file.name}: {left_out:,} row(s) lack a term or a code, and are no examples")
    return examples


def _verdict(status: str, place: str) -> Verdict:
    if status.lower() not in _VERDICTS:
        raise InputError(
            f"{place}: link_status is {status!r}, expected accepted, rejected, ignored, review or no_match."
        )
    return _VERDICTS[status.lower()]
