"""The settings that built a release, and how others differ from them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from atomlink.config import TrainSettings, dotted
from atomlink.console import confirm, say
from atomlink.errors import InputError
from atomlink.lake.lineage import latest_tables
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import BY_NAME
from atomlink.model_store import CARD, ModelCard, find_card

_STAGES = ("ingest", "pairs", "features", "vectors")


def settings_of_release(release: Release, model: str | None) -> dict[str, Any]:
    """By dotted keys. Those of training are the named model's, or else the newest's that is no matcher."""
    found: dict[str, Any] = {}
    cards = {
        folder: card
        for folder in (release.location / "models").children()
        if (card := find_card(folder)) and card.model.name == folder.name
    }
    fitting = [
        folder
        for folder, card in cards.items()
        if card.model.name == model or not (model or card.kind.reranks)
    ]
    if fitting:
        card = cards[max(fitting, key=lambda folder: (folder / CARD).info().mtime_ns)]
        found |= _of_model(card)
        if (
            card.summary.get("training_pairs", 0) <= TrainSettings().epoch_pairs
            and not card.train.epoch_pairs
        ):
            del found["train.epoch_pairs"]  # It never came into play, and the next release may be larger.
    for snapshot in latest_tables(release).values():
        if snapshot.table.stage in _STAGES:
            found |= dotted(snapshot.table.stage, snapshot.manifest.recipe.settings)
    found.pop("ingest.codes", None)  # It tells how the files were read, and is no setting.
    return found


def table_changes(stored: Recipe, wanted: Recipe) -> list[str]:
    """Empty where the two agree."""
    changes = list(_differences(*(dotted(own.stage, own.settings) for own in (stored, wanted))))
    for name in dict.fromkeys([*wanted.inputs, *stored.inputs]):
        was, now = stored.inputs.get(name), wanted.inputs.get(name)
        if was != now:
            what = f"the {name} table" if name in BY_NAME else f"the input {name}"
            changes.append(
                f"{what} {'has changed' if was and now else 'is new' if now else 'is no longer given'}"
            )
    return changes


def model_changes(stored: ModelCard, wanted: ModelCard) -> list[str]:
    ours, theirs = (_of_model(own) | {"train.checkpoint_seconds": 0} for own in (stored, wanted))
    changes = list(_differences(ours, theirs))
    changes += [
        f"the {name} table has changed"
        for name, pin in wanted.tables.items()
        if stored.tables.get(name) != pin
    ]
    if (stored.encoder, stored.started_from, stored.folds) != (
        wanted.encoder,
        wanted.started_from,
        wanted.folds,
    ):
        changes.append("the model that it starts from, or its folds, have changed")
    if stored.format_version < wanted.kind.recipe_version:
        changes.append("atomlink now trains it in a better way")
    return changes or ["the input pairs or vectors, or a matcher.* setting, are other ones"]


def announce(what: str, changes: list[str]) -> None:
    """Before stored work is replaced. Where only an earlier stage has changed, nobody needs to be asked."""
    say(f"{what} will be made again: {'; '.join(changes)}.")
    if has_settings := any(" was " in change for change in changes):
        say("To keep the settings that built it, add --config release.")
    if (has_settings or any(change.startswith("the input") for change in changes)) and not confirm("Go on?"):
        raise InputError(f"{what} stays as it is.")


def _of_model(card: ModelCard) -> dict[str, Any]:
    model = card.model.model_dump(include={"name", *card.kind.shaped_by})
    return dotted("model", model) | dotted("train", card.train.model_dump() | {"seed": card.seed})


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    for key in dict.fromkeys([*wanted, *stored]):
        if stored.get(key) != wanted.get(key):
            was, now = (json.dumps(own[key])[:80] if key in own else "not set" for own in (stored, wanted))
            yield f"{key} was {was} and is now {now}"
