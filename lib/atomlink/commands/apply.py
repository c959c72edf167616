"""`apply`: an insertion's decisions become a release of their own."""

import time
import uuid
from collections import Counter
from dataclasses import replace
from itertools import compress

from atomlink.commands import data_stages
from atomlink.commands.insert import unapplied
from atomlink.config import Settings
from atomlink.errors import InputError
from atomlink.formats.mappings.insertions import RECORD, InsertedCode, read_insertion
from atomlink.formats.mappings.statuses import Status
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.results import Json, stage_result
from atomlink.storage import Location

DRAFT = ".applying-"


def apply(inserted: Location, name: str, lake: Location, release: str | None, settings: Settings) -> Json:
    from atomlink.stages.apply import apply_codes

    started, record, new = time.monotonic(), read_insertion(inserted), Release.named(lake, name)
    old = Release.existing(lake, release or record.release)
    if (atoms := old.snapshot(ATOMS)).fingerprint != record.atoms:
        raise InputError(
            f"The decisions in {inserted} were made against other atoms than those of {old.location}. "
            f"Run `atomlink insert --previous {inserted}` on this release first."
        )
    if edited := unapplied(inserted):
        raise InputError(
            f"{edited[0]} was edited after `insert`. Give your verdicts to `insert --reviewed` first."
        )
    if new.location.children() or new.location.is_file():
        raise InputError(
            f"--as: the lake already has a release {name}, or a folder of that name. Choose another name."
        )
    if not (codes := _decided(record.codes)):
        raise InputError(f"{inserted} has no accepted or reviewed decision, so there is nothing to apply.")
    inputs = {old.name: atoms.fingerprint, RECORD: (inserted / RECORD).checksum()}
    recipe = Recipe(stage="ingest", inputs=inputs, settings=atoms.manifest.recipe.settings)
    # A release counts only once it has atoms, which come last. On a disk, it appears whole.
    draft = Release(lake / f"{DRAFT}{uuid.uuid4().hex[:8]}") if lake.is_local else new
    with lake.locked("apply"):
        for stale in lake.children():
            if stale.name.startswith(DRAFT):
                stale.delete()  # A killed run left it, since we hold the lock.
        try:
            with data_stages.spark("apply", settings) as spark:
                counts = apply_codes(spark, old, atoms, codes, draft, recipe).counts
            if draft != new:
                draft.location.rename(new.location)
        except BaseException:
            draft.location.delete()
            raise
    statuses = Counter[str](own.status for own in record.codes)
    return {
        **stage_result("apply", False, started),
        "release": new.name,
        "previous": old.name,
        "codes": len(codes),
        "undecided": statuses[Status.REVIEW],
        "ignored": statuses[Status.IGNORED],
        **{
            f"added_{key}": counts[key] - atoms.manifest.counts[key] for key in ("atoms", "concepts", "edges")
        },
    }


def _decided(codes: list[InsertedCode]) -> list[InsertedCode]:
    """A parent that is left out hands its own parents down."""
    entries, is_kept = (
        [own.entry for own in codes],
        [own.status in (Status.ACCEPTED, Status.REVIEWED) for own in codes],
    )
    left_out = {(own.source, own.code): own for own, kept in zip(entries, is_kept, strict=True) if not kept}
    decided = []
    for own in compress(codes, is_kept):
        parents = list(own.entry.parents)
        for parent in parents:  # It grows as it goes.
            if absent := left_out.get((own.entry.source, parent)):
                parents += [above for above in absent.parents if above not in parents]
        decided.append(own.model_copy(update={"entry": replace(own.entry, parents=parents)}))
    return decided
