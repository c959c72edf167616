"""Insert, align and cluster."""

import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from atomlink.arrays import Array
from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.errors import InputError
from atomlink.formats.alignments import read_mappings, to_alignment
from atomlink.formats.ontology import Vocabulary
from atomlink.formats.reviews import read_verdicts
from atomlink.formats.sssom import Mapping as SssomMapping
from atomlink.formats.sssom import to_sssom
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.ingest.inputs import find_input
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, CLUSTERS, DUPLICATES, RETIRED
from atomlink.machine import cache_folder
from atomlink.matching import alignment, insertion, outputs, verdicts
from atomlink.matching.atoms import Atoms
from atomlink.matching.encoder_training import Classroom
from atomlink.matching.matcher import Matcher
from atomlink.pipeline import models, stages
from atomlink.pipeline.results import Summary
from atomlink.report.decisions import decisions_page
from atomlink.report.terminal import describe_stage
from atomlink.storage import Location
from atomlink.training.model_folder import find_card, load_model, read_card

_PAGE = "report.html"


def matcher_of(release: Release, workers: int, settings: Settings) -> Location:
    """The release's matcher, trained first if there is none or if its atoms have changed."""
    home = models.home_of(release, "matcher")
    pinned = card.tables.get(ATOMS.name) if (card := find_card(home)) else None
    if card is None or (pinned and pinned.fingerprint != release.snapshot(ATOMS).fingerprint):
        say(f"Release {release.name} has no matcher for its current atoms, so one is trained first.")
        models.train(release, home, workers, settings.changed("model", name="matcher"))
    return home


def insert(
    file: Location,
    release: Release,
    out: Location,
    model: Location | None,
    precision: float,
    reviewed: Sequence[Location],
    workers: int,
    settings: Settings,
) -> Summary:
    started = time.monotonic()
    if not 0 < precision <= 1:
        raise InputError(f"--precision is {precision}, and must lie above 0 and at most at 1, such as 0.98.")
    _check_folder(out)
    entries, atoms = _read(file, settings).entries, models.open_atoms(release, settings)
    retired = release.companion(atoms.snapshot, RETIRED).read(RETIRED.schema.names)
    resolve = partial(verdicts.resolve, entries=entries, cuis=atoms.cui.dictionary, retired=retired)
    given = [read_verdicts(own) for own in reviewed]
    if reviewed and not any(given):
        warn(f"{reviewed[0].name} holds no verdict. Write accept or reject in its verdict column.")
    review = resolve(given)
    for sheet in (out / name for name in (outputs.VERDICTS, outputs.REVIEW_SHEET)):
        try:
            is_spent = (
                sheet in reviewed or not sheet.is_file() or review.covers(resolve([read_verdicts(sheet)]))
            )
        except InputError:
            is_spent = False  # They are for other terms, or for another release.
        if not is_spent:
            raise InputError(
                f"{sheet} holds verdicts that this run would overwrite. Add --reviewed {sheet}, "
                "or give another --out."
            )
    chosen = load_model(model) if model else None
    scorer = chosen if chosen and chosen.card.model.name != "matcher" else None
    matcher = Matcher.load(
        chosen if chosen and not scorer else load_model(matcher_of(release, workers, settings))
    )
    if scorer:
        warn(
            f"A {scorer.card.model.name} model's scores are not probabilities, "
            "so every decision is left to review."
        )
    elif not len(matcher.calibration.correct):
        warn("This matcher was never calibrated, so --precision is only a rough guide.")
    result = insertion.insert(entries, atoms, matcher, settings, precision, review, scorer)
    decisions, hidden = result.decisions(), _restricted(atoms, settings)
    statuses = Counter(result.status)
    summary = {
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
    page = decisions_page(
        f"{file.name} into {release.name}",
        summary,
        result.decisions(hidden) if hidden.any() else decisions,
        "NEW",
    )
    _write(out, outputs.insertion_files(decisions, review, atoms.cui.dictionary) | {_PAGE: page})
    return stages.summary_of("insert", False, started) | summary | {"path": str(out)}


def find_background(name: str, lake: Location, settings: Settings) -> Release:
    """A release in the lake, a release's folder in another lake, or files to ingest into the node's cache."""
    place = Location.of(name, lake.options)
    if name in (release.name for release in Release.all_in(lake)) or not (
        place.is_folder() or place.is_file()
    ):
        return Release.existing(lake, name)
    if (place / ATOMS.name).is_folder():
        return Release.existing(place.parent, place.name)
    given = find_input([place])
    release = Release.named(
        Location.of(cache_folder(settings.workers.cache_dir)) / "backgrounds", given.default_name
    )
    say(describe_stage(stages.ingest(release, given, settings)))
    return release


def align(
    files: Sequence[Location],
    out: Location,
    background: Release | None,
    model: Location | None,
    reference: Location | None,
    one_to_one: bool,
    settings: Settings,
) -> Summary:
    started = time.monotonic()
    _check_folder(out)
    first, second = (
        _read(file, settings, related_if_no_exact=True, default_source=source).entries
        for file, source in zip(files, "AB", strict=True)
    )
    expected = None
    if reference:
        expected, others = alignment.reference_pairs(read_mappings(reference), first, second)
        if not expected:
            raise InputError(
                f"{reference} has no equivalence between a class of {files[0].name} and "
                f"one of {files[1].name}."
            )
        if others:
            warn(
                f"{reference.name}: {others:,} equivalence(s) name a class that is not in these files, "
                "and are not counted."
            )
    if model and (name := read_card(model).model.name) != "matcher":
        raise InputError(f"--model: align needs a matcher, and {model} holds a {name} model.")
    earlier = Matcher.load(load_model(model)) if model else None
    atoms = models.open_atoms(background, settings) if background else None
    # Restricted names would reach the outputs through the reasons.
    concepts = atoms.concepts().without(_restricted(atoms, settings)) if atoms else None
    with tempfile.TemporaryDirectory() as drafts:
        room = Classroom(
            models.matcher_card(settings, {}, model),
            Location.of(drafts),
            settings,
            1,
            earlier.knowledge if earlier else None,
        )
        result = alignment.align(first, second, room, concepts, earlier, one_to_one)
    pairs = result.pairs()
    summary: Summary = {
        "classes": [len(first), len(second)],
        "mappings": len(pairs),
        "background": background and background.name,
    }
    if expected:
        summary |= alignment.agreement({(a.iri, b.iri) for a, b, _ in pairs}, expected)
    mappings = [
        SssomMapping(outputs.reference_of(a), outputs.reference_of(b), confidence)
        for a, b, confidence in pairs
    ]
    page = decisions_page(f"{files[0].name} and {files[1].name}", summary, result.decisions(), "no match")
    _write(
        out, {"mappings.sssom.tsv": to_sssom(mappings), "alignment.rdf": to_alignment(mappings), _PAGE: page}
    )
    return stages.summary_of("align", False, started) | summary | {"path": str(out)}


def cluster(release: Release, workers: int, settings: Settings) -> Summary:
    model, atoms = matcher_of(release, workers, settings), models.open_atoms(release, settings)
    card = read_card(model)

    def build(recipe: Recipe) -> Manifest:
        from atomlink.matching.clustering import build_clusters

        folds = models.concept_folds(release, atoms, card.seed)
        if card.folds != models.digest_of(folds):
            warn(
                "The matcher was not trained on this release's folds, "
                "so it may have seen the tested concepts."
            )
        with stages.spark("cluster", settings) as spark:
            return build_clusters(spark, release, atoms, model, folds == card.train.fold, settings, recipe)

    chosen = settings.cluster.model_dump() | {
        "candidates": settings.matcher.candidates,
        "groups": settings.features.source_groups,
    }
    recipe = Recipe(
        stage="cluster", inputs={"atoms": atoms.snapshot.fingerprint, "matcher": card.arrays}, settings=chosen
    )
    paths = {
        "path": str(release.location / CLUSTERS.name),
        "duplicates_path": str(release.location / DUPLICATES.name),
    }
    return stages.unless_current(release, CLUSTERS, recipe, build) | paths


def _read(file: Location, settings: Settings, **options: Any) -> Vocabulary:
    vocabulary = read_vocabulary(file, settings.ingest.synonym_scopes, **options)
    dropped = ", ".join(
        f"{reason.replace('_', ' ')} {count:,}" for reason, count in sorted(vocabulary.dropped.items())
    )
    names = sum(len(entry.names) for entry in vocabulary.entries)
    say(f"{file.name}: {names:,} names of {len(vocabulary.entries):,} codes; dropped: {dropped or 'none'}")
    return vocabulary


def _restricted(atoms: Atoms, settings: Settings) -> Array:
    return (np.asarray(atoms.column("restriction_level").fill_null(0)) > 0) & (
        not settings.report.restricted_names
    )


def _check_folder(out: Location) -> None:
    if out.is_file():
        raise InputError(f"--out: {out} is a file, not a folder.")


def _write(out: Location, files: Mapping[str, bytes]) -> None:
    """Only once all are ready, so that a failure leaves the earlier outputs."""
    for name, content in files.items():
        (out / name).write(content)
