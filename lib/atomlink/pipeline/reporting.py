"""Gather what a release's report shows."""

import json
from collections import defaultdict
from importlib import metadata

import pyarrow as pa
import pyarrow.compute as pc

from atomlink import __version__
from atomlink.config import Settings
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, EDGES, FEATURES, PAIRS, VECTORS
from atomlink.pipeline import models
from atomlink.pipeline.results import Summary, recall, remembered
from atomlink.storage import Location
from atomlink.training.model_folder import read_card

_LIBRARIES = ("pyspark", "delta-spark", "deltalake", "tensorflow", "keras", "gensim", "numpy", "pyarrow")
_HIDDEN = "[restricted name]"
_NAMES_OF_CONTEXT = 4


def report(
    release: Release,
    model: Location | None,
    out: Location | None,
    workers: int,
    settings: Settings,
    previous: Summary | None,
) -> Summary:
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
    chosen = {"previous": previous, "out": out.uri, "version": __version__} | settings.report.model_dump()
    recipe, receipt = (
        Recipe(stage="report", inputs=inputs, settings=chosen),
        release.location / "results" / "report.json",
    )
    if out.is_file() and recall(receipt, recipe) is not None:
        return {"path": str(out), "skipped": True}
    facts: Summary = {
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
        log = model / "metrics.jsonl"
        facts |= {
            "card": card.model_dump(),
            "history": [json.loads(line) for line in log.read().splitlines()] if log.is_file() else [],
        }
        if PAIRS.name in tables:
            facts["evaluation"] = evaluation = models.evaluate(model, release, workers, settings)
            facts["examples"] = described_examples(release, evaluation, settings)

    from atomlink.report.release import release_page

    out.write(release_page(facts))
    remembered(receipt, recipe, dict)
    return {"path": str(out), "skipped": False}


def described_examples(release: Release, evaluation: Summary, settings: Settings, limit: int = 12) -> Summary:
    """An evaluation's examples with their names and context. Each pair of concepts comes once."""
    atoms = release.find(ATOMS, evaluation["atoms_version"])
    assert atoms
    ids = [
        row[side]
        for rows in evaluation["examples"].values()
        for row in rows
        for side in ("left_id", "right_id")
    ]
    chosen = {row["atom_id"]: row for row in _where(atoms, "atom_id", ids)}
    parents = defaultdict(list)
    for edge in _where(
        release.companion(atoms, EDGES), "child", [row["source_concept"] for row in chosen.values()]
    ):
        parents[edge["child"]].append(edge["parent"])
    units = [row["source_concept"] for row in chosen.values()] + [
        up for ups in parents.values() for up in ups
    ]

    def shown(atom: Summary) -> str:
        return atom["text"] if settings.report.restricted_names or not atom["restriction_level"] else _HIDDEN

    names = defaultdict(list)
    for atom in sorted(
        _where(atoms, "source_concept", units), key=lambda row: (not row["preferred"], row["atom_id"])
    ):
        names[atom["source_concept"]].append(shown(atom))

    def side(atom: Summary) -> Summary:
        others = [name for name in dict.fromkeys(names[atom["source_concept"]]) if name != shown(atom)]
        return {key: atom[key] for key in ("source", "cui")} | {
            "name": shown(atom),
            "synonyms": others[:_NAMES_OF_CONTEXT],
            "parents": [names[up][0] for up in sorted(parents[atom["source_concept"]])[:_NAMES_OF_CONTEXT]],
        }

    examples = {}
    for outcome, rows in evaluation["examples"].items():
        once: dict[frozenset[str], Summary] = {}
        for row in rows:
            left, right = chosen[row["left_id"]], chosen[row["right_id"]]
            once.setdefault(
                frozenset((left["cui"], right["cui"])),
                {"left": side(left), "right": side(right), "score": row["score"]},
            )
        examples[outcome] = list(once.values())[:limit]
    return examples


def _where(snapshot: Snapshot, column: str, values: list[object]) -> list[Summary]:
    columns = [name for name in snapshot.table.schema.names if name != "tokens"]
    wanted = pa.array(values, snapshot.table.schema.field(column).type)
    return [
        row
        for batch in snapshot.batches(columns)
        for row in batch.filter(pc.is_in(batch[column], wanted)).to_pylist()
    ]
