"""`align`: two ontologies in, mappings out."""

import tempfile
import time
from collections.abc import Sequence

from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.errors import InputError
from atomlink.formats.alignments import read_mappings, to_alignment
from atomlink.formats.ontology import Entry
from atomlink.formats.sssom import Mapping, to_sssom
from atomlink.ingest.inputs import find_input
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.machine import cache_folder
from atomlink.matching import alignment
from atomlink.matching.atoms import Atoms
from atomlink.matching.encoder_training import Classroom
from atomlink.matching.matcher import Matcher
from atomlink.matching.outputs import MAPPINGS, reference_of
from atomlink.pipeline import models, stages
from atomlink.pipeline.match_files import read_entries, write_results
from atomlink.pipeline.results import Summary
from atomlink.report.decisions import decisions_page
from atomlink.report.terminal import describe_stage
from atomlink.storage import Location
from atomlink.training.model_folder import load_model, read_card


def align(
    files: Sequence[Location],
    out: Location,
    background: Release | None,
    model: Location | None,
    reference: Location | None,
    one_to_one: bool,
    settings: Settings,
) -> Summary:
    started, title = time.monotonic(), f"{files[0].name} and {files[1].name}"
    out.check_is_no_file("--out")
    first, second = (
        read_entries(file, settings, related_if_no_exact=True, default_source=source)
        for file, source in zip(files, "AB", strict=True)
    )
    expected = _expected(reference, first, second, title) if reference else None
    if model and (name := read_card(model).model.name) != "matcher":
        raise InputError(f"--model: align needs a matcher, and {model} holds a {name} model.")
    earlier, concepts = Matcher.load(load_model(model)) if model else None, None
    if background:
        # Restricted names would reach the outputs through the reasons.
        atoms = Atoms.of(background, settings.workers)
        concepts = atoms.concepts().without(atoms.hidden(settings.report))

    with tempfile.TemporaryDirectory() as drafts:
        card, knowledge = models.matcher_card(settings, {}, model), earlier.knowledge if earlier else None
        classroom = Classroom(card, Location.of(drafts), settings, earlier=knowledge)
        result = alignment.align(first, second, classroom, concepts, earlier, one_to_one)
    pairs = result.pairs()
    summary: Summary = {
        "classes": [len(first), len(second)],
        "mappings": len(pairs),
        "background": background and background.name,
    }
    if expected:
        summary |= alignment.agreement({(a.iri, b.iri) for a, b, _ in pairs}, expected)
    mappings = [Mapping(reference_of(a), reference_of(b), confidence) for a, b, confidence in pairs]
    page = decisions_page(title, summary, result.decisions(), "no match")
    write_results(out, {MAPPINGS: to_sssom(mappings), "alignment.rdf": to_alignment(mappings)}, page)
    return stages.summary_of("align", False, started) | summary | {"path": str(out)}


def find_background(name: str, lake: Location, settings: Settings) -> Release:
    """A release in the lake, a release's folder in another lake, or files to ingest into the node's cache."""
    place, is_in_lake = Location.of(name, lake.options), name in (own.name for own in Release.all_in(lake))
    if is_in_lake or not (place.is_folder() or place.is_file()):
        return Release.existing(lake, name)
    if (place / ATOMS.name).is_folder():
        return Release.existing(place.parent, place.name)
    given, cache = find_input([place]), Location.of(cache_folder(settings.workers.cache_dir))
    release = Release.named(cache / "backgrounds", given.default_name)
    say(describe_stage(stages.ingest(release, given, settings)))
    return release


def _expected(
    reference: Location, first: Sequence[Entry], second: Sequence[Entry], title: str
) -> set[tuple[str, str]]:
    expected, others = alignment.reference_pairs(read_mappings(reference), first, second)
    if not expected:
        raise InputError(f"{reference} has no equivalence between classes of {title}.")
    if others:
        warn(
            f"{reference.name}: {others:,} equivalence(s) name a class that is not in these files, "
            "and are not counted."
        )
    return expected
