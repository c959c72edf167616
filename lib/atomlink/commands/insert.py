"""`insert`: a vocabulary and its reviewers' verdicts in, decisions out."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from atomlink.commands import train_model
from atomlink.commands.match_files import read_entries, write_results
from atomlink.config import Settings
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.reviews import NEW, read_verdicts
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.release import Release
from atomlink.lake.schemas import RETIRED
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.matcher import Matcher
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.tasks import insertion, insertion_files, verdicts
from atomlink.model_store import StoredModel, load_model, read_card
from atomlink.report.html.decisions_page import decisions_page
from atomlink.results import InsertCounts, Json, stage_result
from atomlink.storage import Location

_EDITABLE, _CHECKSUMS = (insertion_files.DECISIONS, insertion_files.MAPPINGS), ".checksums.json"


def insert(
    file: Location,
    release: Release,
    out: Location,
    model: Location | None,
    precision: float,
    reviewed: Sequence[Location],
    workers: int,
    settings: Settings,
) -> Json:
    started = time.monotonic()
    if not 0 < precision <= 1:
        raise InputError(f"--precision is {precision}, and must lie above 0 and at most at 1, such as 0.98.")
    out.check_is_no_file("--out")
    entries, atoms = read_entries(file, settings), ReleaseView.of(release, settings, workers)
    review = _review(reviewed, out, entries, release, atoms)
    matcher, scorer = _models(model, release, workers, settings)

    result = insertion.insert(entries, atoms, matcher, settings, precision, review, scorer)
    decisions, statuses = result.decisions(), Counter(result.status)
    summary: InsertCounts = {
        "release": release.name,
        "terms": len(entries),
        "matched": sum(bool(decision.concept) for decision in decisions),
        "new": len(result.new_concept),
        "new_concepts": len(set(result.new_concept.values())),
        "precision": precision,
        "accepted": statuses[insertion.ACCEPTED],
        "to_review": statuses[insertion.TO_REVIEW],
        "reviewed": statuses[insertion.REVIEWED],
    }
    hidden = atoms.hidden(settings.report)
    shown = result.decisions(hidden) if hidden.any() else decisions
    page = decisions_page(f"{file.name} into {release.name}", summary, shown, NEW)
    write_results(out, insertion_files.insertion_files(decisions, review, atoms.cui.dictionary), page)
    (out / _CHECKSUMS).write(json.dumps({name: (out / name).checksum() for name in _EDITABLE}).encode())
    return {**stage_result("insert", False, started), **summary, "path": str(out)}


def _review(
    files: Sequence[Location],
    out: Location,
    entries: Sequence[SourceConcept],
    release: Release,
    atoms: ReleaseView,
) -> verdicts.Review:
    """The verdicts in `files`, which must cover any in `out`: the run is about to replace those."""
    retired = release.companion(atoms.snapshot, RETIRED).read(RETIRED.schema.names)
    resolve = partial(verdicts.resolve, entries=entries, cuis=atoms.cui.dictionary, retired=retired)
    given = [read_verdicts(file) for file in files]
    if files and not any(given):
        warn(f"{files[0].name} holds no verdict. Write accept or reject in its verdict column.")
    review = resolve(given)

    def is_covered(sheet: Location) -> bool:
        try:
            return review.covers(resolve([read_verdicts(sheet)]))
        except InputError:
            return False  # Its verdicts are for other terms, or for another release.

    for sheet in (out / insertion_files.VERDICTS, out / insertion_files.REVIEW_SHEET, *_edited(out)):
        if sheet.is_file() and sheet not in files and not is_covered(sheet):
            raise InputError(
                f"{sheet} holds verdicts that this run would overwrite. Add --reviewed {sheet}, "
                "or give another --out."
            )
    return review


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
        warn("This matcher was never calibrated, so --precision is only a rough guide.")
    return matcher, None
