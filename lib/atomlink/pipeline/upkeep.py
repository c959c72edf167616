"""What a lake holds, and the freeing of table versions that nothing needs."""

from collections import defaultdict
from collections.abc import Sequence

from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import BY_NAME, PAIRS
from atomlink.pipeline.pins import kept_models
from atomlink.pipeline.results import Summary
from atomlink.storage import Location
from atomlink.training.model_folder import ModelCard, read_card


def inventory(lake: Location) -> Summary:
    return {
        "lake": str(lake),
        "releases": {release.name: _describe(release) for release in Release.all_in(lake)},
    }


def clean(lake: Location, name: str | None, also: Sequence[Location], dry_run: bool) -> Summary:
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
            *_current(release).values(),
            *filter(None, (release.find(BY_NAME[table], at) for table, at in wanted)),
        ]
        kept: dict[str, set[int]] = defaultdict(set)
        for main in mains:
            for table, version in (
                {main.table.name: main.version} | main.manifest.companion_versions
            ).items():
                kept[table].add(version)
        sizes = [
            size
            for table, versions in kept.items()
            for size in release.vacuum(BY_NAME[table], versions, dry_run)
        ]
        freed[release.name] = {"files": len(sizes), "bytes": sum(sizes)}
    return {"dry_run": dry_run, "releases": freed}


def _current(release: Release) -> dict[str, Snapshot]:
    mains = (release.find(table) for table in BY_NAME.values() if not table.companion_of)
    return {snapshot.table.name: snapshot for snapshot in mains if snapshot}


def _describe(release: Release) -> Summary:
    current = _current(release)
    models = list(kept_models(release))
    stale: dict[str, bool] = {}
    for name, snapshot in current.items():  # in the order of the stages
        made_from = snapshot.manifest.recipe.inputs
        stale[name] = not release.is_intact(snapshot) or any(
            stale.get(table, True) or current[table].fingerprint != made_from[table]
            for table in snapshot.manifest.input_versions
        )

    def state(card: ModelCard, is_finished: bool) -> str:
        is_stale = any(
            stale.get(table, True) or current[table].fingerprint != at.fingerprint
            for table, at in card.tables.items()
        )
        return "unfinished" if not is_finished else "stale" if is_stale else "current"

    counts = current["atoms"].manifest.counts if "atoms" in current else {}
    return {
        "atoms": counts.get("atoms"),
        "concepts": counts.get("concepts"),
        "previous": current["pairs"].manifest.counts.get("heritage", {}).get("release")
        if "pairs" in current
        else None,
        "tables": {
            name: {"version": s.version, "state": "stale" if stale[name] else "current"}
            for name, s in current.items()
        },
        "models": [
            {"model": card.model.name, "path": str(folder), "state": state(card, done)}
            for folder, card, done in models
        ],
    }
