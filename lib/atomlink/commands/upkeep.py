"""What a lake holds, and the freeing of what was replaced and nothing needs."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext

from atomlink.commands.cached_examples import OUTPUT_NOTES, forget_examples, learned_examples
from atomlink.commands.pins import kept_models
from atomlink.datasets.node_cache import NodeCache
from atomlink.lake.lineage import fresh_tables, is_current, latest_tables
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, BY_NAME, PAIRS
from atomlink.model_store import ModelCard, is_whole, read_card, replaced_cards, replaced_files
from atomlink.results import Json, ReleaseState
from atomlink.storage import Location


def inventory(lake: Location) -> Json:
    return {
        "lake": str(lake),
        "releases": {release.name: _describe(release) for release in Release.all_in(lake)},
    }


def clean(
    lake: Location, name: str | None, also: Sequence[Location], dry_run: bool, cache: NodeCache
) -> Json:
    """The result says what could have been put back until now, and which examples the cache forgets."""
    extra, releases = [read_card(folder) for folder in also], Release.all_in(lake)
    inherited = [
        pairs.manifest.counts.get("heritage") for release in releases if (pairs := release.find(PAIRS))
    ]
    freed = {}
    for release in releases if name is None else [Release.existing(lake, name)]:
        kept = _kept_versions(release, extra, inherited)
        models = list(dict.fromkeys(folder for folder, *_ in kept_models(release)))
        lost = [
            f"the {atoms.manifest.counts['atoms']:,} atoms from {', '.join(atoms.manifest.recipe.inputs)}"
            for atoms in release.replaced(ATOMS)
            if kept[ATOMS.name] and atoms.version not in kept[ATOMS.name]
        ]
        lost += [
            f"{len(cards)} replaced model(s) in {folder}"
            for folder in models
            if (cards := replaced_cards(folder))
        ]
        sizes = []
        for table in BY_NAME.values():
            folder = release.location / table.name
            if folder.is_folder() and (kept.get(table.name) or not (folder / "_delta_log").children()):
                with nullcontext() if dry_run else release.location.locked(table.stage):
                    sizes += _deleted(release.unneeded_files(table, kept[table.name]), dry_run)
        for folder in filter(replaced_cards, models):
            with nullcontext() if dry_run else folder.locked("train"):
                sizes += _deleted(replaced_files(folder), dry_run)
        freed[release.name] = {"files": len(sizes), "bytes": sum(sizes), "loses": lost}
    examples = learned_examples(cache)
    if not dry_run:
        for learned in examples:
            forget_examples(learned)
        for derived in (cache.folder / OUTPUT_NOTES, *cache.outdated()):
            shutil.rmtree(derived, ignore_errors=True)
    return {"dry_run": dry_run, "releases": freed, "cached_examples": len(examples)}


def _kept_versions(
    release: Release, extra: Sequence[ModelCard], inherited: Sequence[Json | None]
) -> dict[str, set[int]]:
    """For each table: the latest, and those that a model or a later release's folds point to."""
    cards = [card for _, card, _ in kept_models(release)] + [
        card for card in extra if card.release == release.name
    ]
    wanted = {(table, pinned.version) for card in cards for table, pinned in card.tables.items()}
    wanted |= {
        (PAIRS.name, record["version"])
        for record in inherited
        if record and record["release"] == release.name
    }
    mains = [
        *latest_tables(release).values(),
        *filter(None, (release.find(BY_NAME[table], at) for table, at in wanted)),
    ]
    kept: dict[str, set[int]] = defaultdict(set)
    for main in mains:
        for table, version in ({main.table.name: main.version} | main.manifest.companion_versions).items():
            kept[table].add(version)
    return kept


def _deleted(files: Sequence[Location], dry_run: bool) -> list[int]:
    """Their sizes. Hadoop's hidden checksums go with their files, uncounted."""
    sizes = [file.info().size for file in files if not file.name.startswith(".")]
    for file in () if dry_run else files:
        file.delete()
    return sizes


def _describe(release: Release) -> ReleaseState:
    latest = latest_tables(release)
    fresh = fresh_tables(release, latest)

    def state(folder: Location, card: ModelCard, is_finished: bool) -> str:
        if is_finished and not is_whole(folder, card):
            return "damaged"
        is_fresh = all(is_current(fresh.get(table), pin) for table, pin in card.tables.items())
        return "unfinished" if not is_finished else "current" if is_fresh else "stale"

    atoms, pairs = (latest[name].manifest.counts if name in latest else {} for name in ("atoms", "pairs"))
    return {
        "atoms": atoms.get("atoms"),
        "concepts": atoms.get("concepts"),
        "previous": pairs.get("heritage", {}).get("release"),
        "tables": {
            name: {"version": own.version, "state": "current" if name in fresh else "stale"}
            for name, own in latest.items()
        },
        "models": [
            {"model": card.model.name, "path": str(folder), "state": state(folder, card, done)}
            for folder, card, done in kept_models(release)
        ],
    }
