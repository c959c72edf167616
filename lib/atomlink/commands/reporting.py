"""Gather what a release's report shows."""

import json
from importlib import metadata

from atomlink import __version__
from atomlink.commands import evaluate_model
from atomlink.commands.error_examples import described_examples
from atomlink.config import Settings
from atomlink.lake.lineage import recall, remember
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, FEATURES, PAIRS, VECTORS
from atomlink.model_store import METRICS, read_card
from atomlink.results import Comparison, Json
from atomlink.storage import Location

_LIBRARIES = ("pyspark", "delta-spark", "deltalake", "tensorflow", "keras", "gensim", "numpy", "pyarrow")


def report(
    release: Release,
    model: Location | None,
    out: Location | None,
    workers: int,
    settings: Settings,
    previous: Comparison | None,
) -> Json:
    card = read_card(model) if model else None
    tables = {}
    for table in (ATOMS, PAIRS, FEATURES, VECTORS):
        pinned = card.tables.get(table.name) if card and card.release == release.name else None
        if snapshot := release.find(table, pinned.version if pinned else None):
            tables[table.name] = snapshot
    out = out or release.location / "report.html"
    inputs = {name: snapshot.fingerprint for name, snapshot in tables.items()} | {
        "model": card.arrays if card else ""
    }
    chosen = {
        "previous": previous,
        "out": out.uri,
        "version": __version__,
        "layout": evaluate_model.RESULT_LAYOUT,
    }
    chosen |= settings.report.model_dump() | settings.evaluate.model_dump()
    recipe = Recipe(stage="report", inputs=inputs, settings=chosen)
    receipt = release.location / "results" / "report.json"
    if out.is_file() and recall(receipt, recipe, dict) is not None:
        return {"path": str(out), "skipped": True}
    facts: Json = {
        "release": release.name,
        "tables": {
            name: {"version": snapshot.version} | snapshot.manifest.model_dump()
            for name, snapshot in tables.items()
        },
        "previous": previous,
        "restricted_names": settings.report.restricted_names,
        "versions": {"atomlink": __version__}
        | {name: metadata.version(name) for name in _LIBRARIES if any(metadata.distributions(name=name))},
    }
    if model and card:
        log = model / METRICS
        facts |= {
            "card": card.model_dump(),
            "history": [json.loads(line) for line in log.read().splitlines()] if log.is_file() else [],
        }
        if PAIRS.name in tables:
            facts["evaluation"] = evaluation = evaluate_model.evaluate(model, release, workers, settings)
            facts["examples"] = described_examples(release, evaluation, settings)

    from atomlink.report.html.release_page import release_page

    out.write(release_page(facts))
    remember(receipt, recipe, {})
    return {"path": str(out), "skipped": False}
