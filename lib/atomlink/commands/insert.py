"""`insert`: a vocabulary and its reviewers' verdicts in, decisions out."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from atomlink.commands import train_model
from atomlink.commands.match_files import read_entries
from atomlink.config import Settings, check_precision
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.insertions import RECORD, InsertedCode, InsertionRecord, read_insertion
from atomlink.formats.mappings.reviews import read_verdicts
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.release import Release
from atomlink.lake.schemas import RETIRED
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.matcher import Matcher
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.tasks import insertion, insertion_files, verdicts
from atomlink.matching.tasks.earlier_insertion import carried_over
from atomlink.matching.tasks.explanations import Decision
from atomlink.model_store import StoredModel, load_model, read_card
from atomlink.report.html.concept_cards import release_cards
from atomlink.report.html.review_page import PAGE, concepts_of, decisions_page
from atomlink.results import InsertCounts, Json, stage_result
from atomlink.storage import Location, write_together

_EDITABLE, _CHECKSUMS = (insertion_files.DECISIONS, insertion_files.MAPPINGS), ".checksums.json"


def insert(
    file: Location,
    release: Release,
    out: Location,
    model: Location | None,
    precision: float,
    reviewed: Sequence[Location],
    previous: Location | None,
    workers: int,
    settings: Settings,
) -> Json:
    started = time.monotonic()
    check_precision(precision)
    out.check_is_no_file("--out")
    entries, atoms = read_entries(file, settings), ReleaseView.of(release, settings, workers)
    review, earlier = _review(reviewed, previous, out, entries, release, atoms)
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
    hidden = atoms.hidden(settings.report)
    shown = result.decisions(hidden) if hidden.any() else decisions
    cards = release_cards(atoms, {cui for own in shown for cui in concepts_of(own)}, hidden)
    verdicts = insertion_files.verdict_rows(review, atoms.cui.dictionary)
    page = decisions_page("insert", f"{file.name} into {release.name}", summary, shown, cards, verdicts)
    files = insertion_files.insertion_files(decisions, review, atoms.cui.dictionary)
    checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in _EDITABLE}
    files |= {
        _CHECKSUMS: json.dumps(checksums).encode(),
        RECORD: _record(decisions, release, atoms),
        PAGE: page,
    }
    write_together({out / name: content for name, content in files.items()})
    return {**stage_result("insert", False, started), **summary, "path": str(out)}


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
    """The files of an insertion that someone has edited since."""
    sheet = out / insertion_files.REVIEW_SHEET
    return [*([sheet] if sheet.is_file() and read_verdicts(sheet) else []), *_edited(out)]


def _review(
    files: Sequence[Location],
    previous: Location | None,
    out: Location,
    entries: Sequence[SourceConcept],
    release: Release,
    atoms: ReleaseView,
) -> tuple[verdicts.Review, insertion.Earlier | None]:
    """The verdicts in `files`, which must cover any in `out`: the run is about to replace those."""
    retired = release.companion(atoms.snapshot, RETIRED).read(RETIRED.schema.names)
    resolve = partial(verdicts.resolve, entries=entries, cuis=atoms.cui.dictionary, retired=retired)
    given, earlier = [read_verdicts(file) for file in files], None
    if files and not any(given):
        warn(f"{files[0].name} holds no verdict. Write accept or reject in its verdict column.")
    if previous == out:
        raise InputError(f"--previous: this run would replace {out}. Give another --out.")
    if previous:
        record, old = read_insertion(previous), read_verdicts(previous / insertion_files.VERDICTS)
        earlier, standing = carried_over(record, old, entries, atoms.cui.dictionary, retired)
        for query in resolve(given).accepted:  # What has been reviewed since is settled.
            earlier.offered.pop(query, None)
        given.insert(0, standing)
    review = resolve(given)

    def is_covered(sheet: Location) -> bool:
        try:
            return review.covers(resolve([read_verdicts(sheet)]))
        except InputError:
            return False  # Its verdicts are for other terms, or for another release.

    for sheet in (out / insertion_files.VERDICTS, out / insertion_files.REVIEW_SHEET, *_edited(out)):
        if sheet.is_file() and sheet not in files and not is_covered(sheet):
            # All rows of such a file would count as reviewed, and not just the edited ones.
            is_whole = sheet.name in _EDITABLE
            remedy = (
                f"Copy the rows that you changed to a file for --reviewed, and remove {sheet.name}"
                if is_whole
                else f"Add --reviewed {sheet}"
            )
            raise InputError(
                f"{sheet} holds verdicts that this run would overwrite. {remedy}, or give another --out."
            )
    return review, earlier


def _edited(out: Location) -> list[Location]:
    """Earlier results that someone has changed since, and so has made verdicts of."""
    written = json.loads((out / _CHECKSUMS).read()) if (out / _CHECKSUMS).is_file() else {}
    files = (out / name for name in _EDITABLE if name in written)
    return [file for file in files if file.is_file() and file.checksum() != written[file.name]]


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
