"""`link`: a user's terms and their reviewers' verdicts in, and a map out."""

import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.commands.cached_examples import OUTPUT_NOTES
from atomlink.commands.link_index import StoredLinker
from atomlink.commands.link_options import LinkFiles
from atomlink.commands.link_verdicts import Carried, SheetVerdicts, without_exported
from atomlink.commands.outputs import Outputs, check_covered, stored_verdicts
from atomlink.commands.references import agreement_with
from atomlink.config import Settings
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings import sssom
from atomlink.formats.mappings.links import LINK_COLUMNS, REVIEW_COLUMNS, STATUSES
from atomlink.formats.mappings.records import to_records
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdict_files import header_of, read_verdict_file, read_verdicts, says_verdicts
from atomlink.formats.mappings.verdicts import comment_of
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.writers import check_fits
from atomlink.machine import collecting_garbage_rarely
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.tasks.link.linker import LinkOptions, without_guesses
from atomlink.matching.tasks.link.reviewed_links import rejected_codes, reviewed_links
from atomlink.matching.tasks.link.runners_up import runners_up
from atomlink.matching.verdicts.review import Bound, Review, merged
from atomlink.results import Json, stage_result
from atomlink.storage import Location

_OF_A_RUNNER_UP = re.compile(rf"({'|'.join(LINK_COLUMNS.names)})_\d+")


@collecting_garbage_rarely()
def link(
    sheet: TermSheet,
    origin: Location | None,
    stored: StoredLinker,
    options: LinkOptions,
    files: LinkFiles,
    outputs: Outputs,
    settings: Settings,
) -> tuple[pa.Table, Json]:
    """The columns to add, and their summary. `origin` is the sheet's file."""
    started, release = time.monotonic(), stored.atoms.name
    _check_headers(files, outputs, stored)
    stored.linker.scope(options.wanted)
    verdicts = SheetVerdicts(sheet, stored, options.wanted.to)
    carried = verdicts.carried(read_verdict_file(files.previous)) if files.previous else Carried()
    review = _review(verdicts, carried, origin, files, outputs)
    known = verdicts.bound(read_verdicts(files.reference), []) if files.reference else []

    guesses = reviewed_links(stored.linker, sheet.terms, review, carried.accepted, options, stored.link_parts)
    answers = guesses if options.best_guess else without_guesses(guesses)
    summary = {"release": release, "rows": len(answers), "precision": options.precision} | _counts(
        answers, sheet, review
    )
    if files.previous:
        summary["previous"] = carried.counts(review, answers["link_status"].to_pylist())
    if files.reference:
        concepts = pc.index_in(answers["link_concept"], stored.linker.dictionary.codes.cuis).fill_null(NONE)
        summary["reference"] = agreement_with(
            files.reference, known, concepts.to_pylist(), answers["link_status"].to_pylist()
        )
    added = _added_columns(answers, verdicts, review, options)
    with outputs.writing() as draft:
        if files.out:
            sheet.write_with(added, draft(files.out), files.out)
        if files.has_exports:
            from atomlink.commands.link_exports import write_exports

            write_exports(draft, files, sheet, guesses, review, stored, options, settings)
        if files.page:
            from atomlink.commands.link_page import link_page

            draft(files.page).write(
                link_page(verdicts, answers, review, options, summary, f"{origin} {files.page}", settings)
            )
    if files.out and not review.standing:
        _note_of(files.out.checksum(), stored).touch()
    return added, {**stage_result("link", False, started), **summary, "path": str(files.out)}


def _check_headers(files: LinkFiles, outputs: Outputs, stored: StoredLinker) -> None:
    for file in filter(None, (*files.reviewed, files.previous)):
        if "link_status" in (columns := header_of(file)) and not says_verdicts(columns):
            raise InputError(
                f"{file} has no column link_record, so it does not tell a person's rows from atomlink's. "
                "Put that back, or keep only your rows and remove link_status."
            )
    for file in filter(None, (files.out, files.sssom, files.omop, files.usagi, files.conceptmap, files.page)):
        if not (checksum := outputs.checksums[file]) or _note_of(checksum, stored).exists():
            continue
        columns = header_of(file)
        is_a_map = "link_status" in columns
        if (is_a_map and file != files.out) or (not is_a_map and "verdict" in columns):
            raise InputError(f"{file} may hold verdicts that this run would overwrite. Name another file.")


def _review(
    verdicts: SheetVerdicts, carried: Carried, origin: Location | None, files: LinkFiles, outputs: Outputs
) -> Review:
    """All verdicts on the sheet's rows. They must cover any in the files that the run will replace."""
    sheet, stored = verdicts.sheet, verdicts.stored
    # An output that is linked again, like Usagi's file, brings its own.
    own = read_verdicts(origin) if origin and says_verdicts(sheet.table.column_names) else []
    given = [verdicts.bound(read_verdicts(file)) for file in files.reviewed]
    if files.reviewed and not any(given):
        warn(f"{files.reviewed[0].name} holds no verdict. Only a row that was changed or marked is one.")
    examples = [verdicts.bound([own for own in file if own.row], []) for file in stored.examples]
    replaced: list[Bound] = []
    if files.out:
        check_fits(files.out, sheet.table)
        replaced += _in_output(files.out, verdicts, outputs.checksums[files.out])
    if files.usagi and files.usagi.is_file():
        replaced += stored_verdicts(files.usagi, verdicts.bound)
    if files.sssom and files.sssom.is_file() and sssom.is_edited(files.sssom.read()):
        raise InputError(
            f"{files.sssom} was edited, and this run would overwrite it. "
            "Give it to --reviewed, and name another --sssom."
        )
    every = without_exported([carried.verdicts, verdicts.listed(own), *examples, *given])
    review = merged(every, replaced, release=stored.atoms.name)
    check_covered(review, replaced, "Give it to --reviewed or --previous, and name another file to write")
    return review


def _in_output(out: Location, verdicts: SheetVerdicts, checksum: str) -> list[Bound]:
    if not checksum or _note_of(checksum, verdicts.stored).exists():
        return []
    columns = header_of(out)
    if not says_verdicts(columns):
        return []
    theirs = [name for name in columns if name and not name.startswith("link_")]
    if lost := [name for name in theirs if name not in verdicts.sheet.table.column_names]:
        raise InputError(f"{out} has a column {lost[0]} that this run would overwrite. Give another --out.")
    return stored_verdicts(out, verdicts.bound)


def _note_of(checksum: str, stored: StoredLinker) -> Path:
    """A file that says that an output with this checksum holds no verdict, which spares reading it."""
    folder = stored.atoms.cache.folder / OUTPUT_NOTES
    folder.mkdir(exist_ok=True)
    return folder / checksum


def _counts(answers: pa.Table, sheet: TermSheet, review: Review) -> Json:
    statuses = Counter(
        {own["values"]: own["counts"] for own in pc.value_counts(answers["link_status"]).to_pylist()}
    )
    occurrences = int(sheet.counts.sum())
    mapped = int(sheet.counts[pc.equal(answers["link_status"], Status.ACCEPTED.value).to_numpy()].sum())
    return {
        **{status.value: statuses[status] for status in STATUSES},
        "reviewed": len(review.deciding),
        "mapped_rows": statuses[Status.ACCEPTED] / max(len(answers), 1),
        "occurrences": occurrences,
        "mapped_occurrences": mapped / max(occurrences, 1),
    }


def _added_columns(
    answers: pa.Table, verdicts: SheetVerdicts, review: Review, options: LinkOptions
) -> pa.Table:
    standing, size = review.verdicts(), len(answers)
    written = (answers[f"link_{name}"].combine_chunks() for name in ("status", "concept", "source", "code"))
    records = to_records([verdicts.ids, pa.repeat(verdicts.stored.atoms.name, size), *written], standing)
    notes = np.full((3, size), "", object)
    for row, own in standing.items():
        reviewer = review.deciding[row][0].verdict.reviewer if row in review.deciding else ""
        notes[:, row] = rejected_codes(review, row), reviewer, comment_of(own)
    columns = dict(zip(LINK_COLUMNS.names, answers.columns, strict=True))
    # An output that is linked again must not keep the candidates of an earlier `--top`.
    earlier = (name for name in verdicts.sheet.table.column_names if _OF_A_RUNNER_UP.fullmatch(name))
    columns |= {name: pa.nulls(size, pa.string()) for name in earlier}
    if options.top > 1:
        columns |= runners_up(
            verdicts.stored.linker, verdicts.sheet.terms, answers["link_concept"], review.rejections, options
        )
    return pa.table(
        columns
        | dict(zip(REVIEW_COLUMNS, [*(pa.array(own, pa.string()) for own in notes), records], strict=True))
        | {
            f"link_{name}": own
            for name, own in verdicts.stored.linker.dictionary.codes.details(answers).items()
        }
    )
