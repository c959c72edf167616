"""`align`: two ontologies in, mappings out."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from atomlink.commands import data_stages, train_matcher
from atomlink.commands.match_files import read_entries
from atomlink.commands.outputs import OutputFolder, check_covered
from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.errors import InputError
from atomlink.formats.mappings.oaei import read_mappings, to_alignment
from atomlink.formats.mappings.sssom import Mapping, to_sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdict_files import read_verdicts
from atomlink.formats.mappings.verdicts import Word, to_verdict_file
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.machine import cache_folder
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.tasks import alignment
from atomlink.matching.tasks.insertion_files import MAPPINGS, VERDICTS, reference_of
from atomlink.matching.tasks.pair_verdicts import bound_pairs
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.matching.verdicts.review import Review, merged
from atomlink.matching.verdicts.rows import Rows
from atomlink.report.html.concept_cards import entry_cards
from atomlink.report.html.review_page import PAGE, concepts_of, decisions_page
from atomlink.report.terminal.summaries import describe_stage
from atomlink.results import Json, stage_result
from atomlink.stages.ingest.inputs import find_input
from atomlink.storage import Location

_ALIGNMENT = "alignment.rdf"


def align(
    files: Sequence[Location],
    out: Location,
    background: Release | None,
    model: Location | None,
    reference: Location | None,
    one_to_one: bool,
    reviewed: Sequence[Location],
    settings: Settings,
) -> Json:
    started, title = time.monotonic(), f"{files[0].name} and {files[1].name}"
    inputs = [*files, *filter(None, [reference])]
    folder = OutputFolder(out, (VERDICTS, MAPPINGS, _ALIGNMENT, PAGE), (VERDICTS, MAPPINGS), inputs, reviewed)
    first, second = (
        read_entries(file, settings, related_if_no_exact=True, default_source=source)
        for file, source in zip(files, "AB", strict=True)
    )
    expected, unsure = _expected(reference, first, second, title) if reference else (set(), set())
    asking, offered = alignment.asking_and_offered(first, second)
    stored = folder.stored(lambda verdicts, unlisted: bound_pairs(verdicts, asking, offered, unlisted))
    review = merged(
        [bound_pairs(read_verdicts(file), asking, offered) for file in reviewed], stored, one_to_one
    )
    check_covered(review, stored)
    earlier, concepts = load_matcher(model) if model else None, None
    if background:
        # Restricted names would reach the outputs through the reasons.
        atoms = ReleaseView.of(background, settings)
        concepts = atoms.concepts().without(atoms.hidden(settings.report))

    with tempfile.TemporaryDirectory() as drafts:
        card = train_matcher.matcher_card(settings, {}, model)
        word_model = earlier.word_model if earlier else None
        trainer = EncoderTrainer(card, Location.of(drafts), settings, earlier=word_model)
        result = alignment.align(first, second, trainer, concepts, earlier, one_to_one, review)
    matches, statuses = result.matches(), Counter(result.decided["status"].to_pylist())
    summary: Json = {
        "classes": [len(first), len(second)],
        "mappings": len(matches),
        "accepted": statuses[Status.ACCEPTED],
        "to_review": statuses[Status.REVIEW],
        "background": background and background.name,
    }
    if expected:
        summary |= alignment.agreement({(a.iri, b.iri) for a, b, *_ in matches} - unsure, expected)
    mappings = [
        Mapping(
            reference_of(match.first),
            reference_of(match.second),
            match.confidence,
            match.verdict,
            is_unsure=match.status == Status.REVIEW,
            comment=f"review: {match.reason}" if match.status == Status.REVIEW else "",
        )
        for match in matches
    ]
    folder.write(
        {
            VERDICTS: to_verdict_file(
                verdict for verdicts in review.verdicts().values() for verdict in verdicts
            ),
            MAPPINGS: to_sssom([*mappings, *_rejections(result, review)]),
            _ALIGNMENT: to_alignment(mappings),
            PAGE: _page(title, summary, result, review, f"{files[0]} {files[1]} {out}"),
        }
    )
    return {**stage_result("align", False, started), **summary, "path": str(out)}


def _rejections(result: alignment.Alignment, review: Review) -> Iterator[Mapping]:
    for row, target, verdict in (bound for bounds in review.standing.values() for bound in bounds):
        if verdict.verdict == Word.REJECT and target.concept >= 0:
            ends = reference_of(result.asking[row]), reference_of(result.offered[target.concept])
            first, second = ends[::-1] if result.is_swapped else ends
            yield Mapping(first, second, verdict=verdict, is_rejected=True)


def _page(title: str, summary: Json, result: alignment.Alignment, review: Review, identity: str) -> bytes:
    decisions = result.decisions()
    shown = {curie for own in decisions for curie in concepts_of(own)}
    cards = zip((own.curie for own in result.offered), entry_cards(result.offered), strict=True)
    wanted = {curie: card for curie, card in cards if curie in shown}
    return decisions_page(
        "align", title, summary, decisions, wanted, review, Rows.of_entries(result.asking), "", identity
    )


def find_background(name: str, lake: Location, settings: Settings) -> Release:
    """A release in the lake, a release's folder in another lake, or files to ingest into the node's cache."""
    place, is_in_lake = Location.of(name, lake.options), name in (own.name for own in Release.all_in(lake))
    if is_in_lake or not (place.is_folder() or place.is_file()):
        return Release.existing(lake, name)
    if (place / ATOMS.name).is_folder():
        return Release.existing(place.parent, place.name)
    given, cache = find_input([place]), Location.of(cache_folder(settings.workers.cache_dir))
    release = Release.named(cache / "backgrounds", given.default_name)
    say(describe_stage(data_stages.ingest(release, given, settings)))
    return release


def _expected(
    reference: Location, first: Sequence[SourceConcept], second: Sequence[SourceConcept], title: str
) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """And the pairs that the reference leaves open."""
    mappings = read_mappings(reference)
    (expected, others), (unsure, _) = (
        alignment.reference_pairs([own for own in mappings if own.is_unsure == flag], first, second)
        for flag in (False, True)
    )
    if not expected:
        raise InputError(f"{reference} has no equivalence between classes of {title}.")
    if others:
        warn(
            f"{reference.name}: {others:,} equivalence(s) name a class that is not in these files, "
            "and are not counted."
        )
    return expected, unsure - expected
