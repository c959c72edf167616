"""`restore`: put back the model that `train` replaced, or the atoms that `ingest` replaced."""

import time

from atomlink.errors import InputError
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.model_store import replaced_cards, restore_card
from atomlink.results import Json, stage_result
from atomlink.storage import Location


def restore_model(folder: Location) -> Json:
    """What was there is kept in turn, so that a second `restore` undoes the first."""
    started = time.monotonic()
    if not (replaced := replaced_cards(folder)):
        raise InputError(f"{folder} keeps no model that was replaced. `clean` removes those.")
    with folder.locked("train"):
        restore_card(folder, replaced[-1])
    return {**stage_result("restore", False, started), "path": str(folder), "restored": "the earlier model"}


def restore_atoms(release: Release) -> Json:
    """Tables and models that were made from them are then up to date again."""
    started = time.monotonic()
    with release.location.locked(ATOMS.stage):
        if not (replaced := release.replaced(ATOMS)):
            raise InputError(
                f"Release {release.name} keeps no atoms that were replaced. `clean` removes those."
            )
        release.restore(replaced[0])
    restored = (
        f"{replaced[0].manifest.counts['atoms']:,} atoms from {', '.join(replaced[0].manifest.recipe.inputs)}"
    )
    return {**stage_result("restore", False, started), "path": str(release.location), "restored": restored}
