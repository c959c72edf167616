"""What a lake holds, and the freeing of table versions that nothing needs."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext

from atomlink.commands.pins import kept_models
from atomlink.lake.lineage import fresh_tables, is_current, latest_tables
from atomlink.lake.release import Release
from atomlink.lake.schemas import BY_NAME, PAIRS
from atomlink.model_store import ModelCard, is_whole, read_card
from atomlink.results import Json, ReleaseState
from atomlink.storage import Location


def inventory(lake: Location) -> Json:
    return {
        "lake": str(lake),
        "releases": {release.name: _describe(release) for release in Release.all_in(lake)},
    }


def clean(lake: Location, name: str | None, also: Sequence[Location], dry_run: bool) -> Json:
    extra, releases = [read_card(folder) for folder in also], Release.all_in(lake)
    inherited = [
        pairs.manifest.counts.get("heritage") for release in releases if (pairs := release.find(PAIRS))
    ]
    freed = {}
    for release in releases if name is None else [Release.existing(lake, name)]:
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
            for own, version in ({main.table.name: main.version} | main.manifest.companion_versions).items():
                kept[own].add(version)
        sizes = []
        for table in BY_NAME.values():
            if (folder := release.location / table.name).is_folder():
                with nullcontext() if dry_run else release.location.locked(table.stage):
                    if table.name in kept:
                        sizes += release.vacuum(table, kept[table.name], dry_run)
                    elif (
                        folder.is_local and not (folder / "_delta_log").children()
                    ):  # Its first commit never came.
                        sizes += [file.info().size for file in folder.children() if file.is_file()]
                        if not dry_run:
                            folder.delete()
        freed[release.name] = {"files": len(sizes), "bytes": sum(sizes)}
    return {"dry_run": dry_run, "releases": freed}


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
