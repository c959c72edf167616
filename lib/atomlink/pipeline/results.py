"""Results that are slow to compute, kept as JSON beside the recipe that made them."""

import json
from collections.abc import Callable
from typing import Any

from atomlink.lake.manifest import Recipe
from atomlink.storage import Location

Summary = dict[str, Any]


def recall(file: Location, recipe: Recipe) -> Summary | None:
    try:
        stored = json.loads(file.read()) if file.is_file() else {}
    except ValueError:
        return None  # It is only a cache.
    return stored["result"] if stored.get("fingerprint") == recipe.fingerprint else None


def remember(file: Location, recipe: Recipe, result: Summary) -> None:
    file.write(json.dumps({"fingerprint": recipe.fingerprint, "result": result}).encode())


def remembered(file: Location, recipe: Recipe, compute: Callable[[], Summary]) -> Summary:
    if (result := recall(file, recipe)) is None:
        remember(file, recipe, result := compute())
    return result
