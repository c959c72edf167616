"""Notes in a release of where its models are, so that a clean-up finds those outside the lake too."""

import hashlib
import json
from collections.abc import Iterator

from atomlink.lake.lineage import is_current
from atomlink.lake.release import Release
from atomlink.model_store import ModelCard, find_card
from atomlink.storage import Location


def pin(release: Release, model: Location, card: ModelCard) -> None:
    """Before training starts: an unfinished run needs its tables to resume."""
    path = model.uri.removeprefix(f"{release.location}/")  # A model inside the release moves with it.
    name = hashlib.sha256(path.encode()).hexdigest()[:16]
    note = {"path": path, "card": card.model_dump(mode="json")}
    (release.location / "pins" / f"{name}.json").write(json.dumps(note).encode())


def kept_models(release: Release) -> Iterator[tuple[Location, ModelCard, bool]]:
    """Each model's folder and card, and whether its training has finished."""
    planned = {}
    for file in (release.location / "pins").children():
        if file.name.endswith(".json"):
            note = json.loads(file.read())
            is_outside = note["path"].startswith("/") or "://" in note["path"]
            folder = (
                Location.of(note["path"], file.options) if is_outside else release.location / note["path"]
            )
            planned[folder] = ModelCard.model_validate(note["card"])
    for folder in dict.fromkeys([*(release.location / "models").children(), *planned]):
        card = find_card(folder)
        is_pinned = is_current(card, planned.get(folder))
        if card and (card.release == release.name or folder.parent.parent == release.location or is_pinned):
            yield folder, card, True
        if folder in planned and folder.is_folder() and not is_pinned:
            yield folder, planned[folder], False
