"""`insert`: a vocabulary and its reviewers' verdicts in, decisions out."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from atomlink.commands import train_model
from atomlink.commands.match_files import read_entries
from atomlink.commands.outputs import OutputFolder, check_covered, edited_in
from atomlink.commands.references import agreement_with
from atomlink.config import Settings, check_precision
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.insertions import RECORD, InsertedCode, InsertionRecord, read_insertion
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdict_files import read_verdicts
from atomlink.formats.mappings.verdicts import Verdict
from atomlink.lake.release import Release
from atomlink.lake.schemas import RETIRED
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.matcher import Matcher
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.tasks import insertion
from atomlink.matching.tasks.earlier_insertion import carried_over, concepts_in
from atomlink.matching.tasks.explanations import Decision
from atomlink.matching.tasks.insertion_files import (
    CANDIDATES,
    DECISIONS,
    MAPPINGS,
    REVIEW_SHEET,
    VERDICTS,
    insertion_files,
)
from atomlink.matching.verdicts.concepts import Concepts
from atomlink.matching.verdicts.review import Bound, Review, merged
from atomlink.matching.verdicts.rows import Rows
from atomlink.model_store import StoredModel, load_model, read_card
from atomlink.report.html.concept_cards import release_cards
from atomlink.report.html.review_page import PAGE, concepts_of, decisions_page
from atomlink.results import InsertCounts, Json, stage_result
from atomlink.storage import Location

_WITH_VERDICTS = VERDICTS, REVIEW_SHEET, DECISIONS, MAPPINGS


def insert(
    file: Location,
    release: Release,
    out: Location,
    model: Location | None,
    precision: float,
    reviewed: Sequence[Location],
    previous: Location | None,
    reference: Location | None,
    workers: int,
    settings: Settings,
) -> Json:
    started = time.monotonic()
    check_precision(precision)
    if previous == out:
        raise InputError(f"--previous: this run would replace {out}. Give another --out.")
    inputs = [file, *filter(None, [reference]), *(previous.children() if previous else ())]
    folder = OutputFolder(out, (*_WITH_VERDICTS, CANDIDATES, RECORD, PAGE), _WITH_VERDICTS, inputs, reviewed)
    entries, atoms = read_entries(file, settings), ReleaseView.of(release, settings, workers)
    binder = _Binder(Rows.of_entries(entries), release, atoms)
    record = read_insertion(previous) if previous else None
    earlier = carried_over(record, entries, binder.concepts(concepts_in(record))) if record else None
    review = _review(reviewed, previous, earlier, folder, binder)
    answers = binder.bound(read_verdicts(reference), []) if reference else []
    matcher, scorer = _models(model, release, workers, settings)

    result = insertion.insert(entries, atoms, matcher, settings, precision, review, scorer, earlier)
    decisions, statuses = result.decisions(), Counter(result.status)
    summary: InsertCounts = {
        "release": release.name,
        "terms": len(entries),
        "matched": sum(bool(decision.concept) for decision in decisions),
        "new": len(result.new_concept),
        "new_concepts": len(set(result.new_concept.values())),
        "precision": precision,
        "accepted": statuses[Status.ACCEPTED],
        "to_review": statuses[Status.REVIEW],
        "reviewed": statuses[Status.REVIEWED],
        "ignored": statuses[Status.IGNORED],
    }
    if reference:
        summary["reference"] = agreement_with(reference, answers, result.concept.tolist(), result.status)
    hidden = atoms.hidden(settings.report)
    shown = result.decisions(hidden) if hidden.any() else decisions
    cards = release_cards(atoms, {cui for own in shown for cui in concepts_of(own)}, hidden)
    title = f"{file.name} into {release.name}"
    page = decisions_page(
        "insert", title, summary, shown, cards, review, binder.rows, release.name, f"{file} {out}"
    )
    files = insertion_files(decisions, shown, review, release.name)
    folder.write(files | {RECORD: _record(decisions, release, atoms), PAGE: page})
    return {**stage_result("insert", False, started), **summary, "path": str(out)}


class _Binder:
    """Ties verdicts to the vocabulary's codes and the release's concepts."""

    def __init__(self, rows: Rows, release: Release, atoms: ReleaseView) -> None:
        self.rows, self.release, self.cuis = rows, release.name, atoms.cui.dictionary
        self.retired = atoms.table(RETIRED)

    def concepts(self, names: set[str]) -> Concepts:
        return Concepts(names, self.cuis, self.retired, self.release)

    def bound(self, verdicts: Sequence[Verdict], unlisted: list[Verdict] | None = None) -> list[Bound]:
        """With `unlisted`, the verdicts may be of another edition of the vocabulary or of the release."""
        concepts = self.concepts({verdict.concept for verdict in verdicts})
        return self.rows.bound(
            verdicts, partial(concepts.target_of, is_carried_over=unlisted is not None), unlisted
        )


def _review(
    files: Sequence[Location],
    previous: Location | None,
    earlier: insertion.Earlier | None,
    folder: OutputFolder,
    binder: _Binder,
) -> Review:
    """The verdicts in `files`, which must cover any in the folder: the run is about to replace those."""
    given = [binder.bound(read_verdicts(file)) for file in files]
    if files and not any(given):
        warn(f"{files[0].name} holds no verdict. Write accept or reject in its verdict column.")
    stored, carried = folder.stored(binder.bound), []
    if previous and earlier:
        for file in [
            previous / VERDICTS,
            *(own for own in edited_in(previous) if own.name in _WITH_VERDICTS),
        ]:
            carried.append(binder.bound(read_verdicts(file), []))
    review = merged([*carried, *given], stored, release=binder.release)
    check_covered(review, stored)
    if earlier:  # What has been reviewed since is settled.
        before = merged(carried)
        for row, deciding in review.deciding.items():
            if deciding[0].verdict.round > max(
                (own.verdict.round for own in before.standing.get(row, ())), default=0
            ):
                earlier.offered.pop(row, None)
                earlier.changes.pop(row, None)
    return review


def _record(decisions: Sequence[Decision], release: Release, atoms: ReleaseView) -> bytes:
    codes = [
        InsertedCode(
            entry=own.entry,
            concept=own.answer,
            new_concept=own.new_concept,
            status=own.status,
            candidates=[candidate.concept for candidate in own.candidates],
        )
        for own in decisions
    ]
    return InsertionRecord(release=release.name, atoms=atoms.snapshot.fingerprint, codes=codes).to_bytes()


def unapplied(out: Location) -> list[Location]:
    """The files of an insertion in which someone has given a verdict since."""
    sheet = out / REVIEW_SHEET
    is_marked = sheet.is_file() and any(not own.row for own in read_verdicts(sheet))
    return [*([sheet] if is_marked else []), *edited_in(out)]


def _models(
    model: Location | None, release: Release, workers: int, settings: Settings
) -> tuple[Matcher, StoredModel | None]:
    """The matcher that finds candidates, and any other model that is to score them."""
    if model and not (card := read_card(model)).kind.reranks:
        warn(
            f"A {card.model.name} model's scores are not probabilities, so every decision is left to review."
        )
        return load_matcher(train_model.matcher_of(release, workers, settings)), load_model(model)
    matcher = load_matcher(model or train_model.matcher_of(release, workers, settings))
    if not len(matcher.calibration.correct):
        warn("This matcher was never calibrated, so its decisions are left to review.")
    return matcher, None
