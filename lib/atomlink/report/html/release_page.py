"""The page on a release and its model."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from atomlink.config import dotted
from atomlink.report.html import plots
from atomlink.report.html.pages import render


def release_page(facts: Mapping[str, Any]) -> bytes:
    images = {}
    if pairs := facts["tables"].get("pairs"):
        images["jaccard"] = plots.jaccard_histogram(pairs["counts"]["jaccard_tenths"])
    if facts.get("history"):
        images["learning"] = plots.learning_curves(facts["history"])
    if evaluation := facts.get("evaluation"):
        curves = evaluation["curves"]
        images["precision_recall"] = plots.curves(curves, "precision_recall", "Recall", "Precision")
        images["calibration"] = plots.curves(curves, "calibration", "Mean score", "Share that are synonyms")
    optional = dict.fromkeys(("card", "evaluation", "examples"))
    settings = "\n".join(f"{key} = {_as_toml(value)}" for key, value in dict(_settings(facts)).items())
    return render(
        "release.html", **optional | dict(facts), title=facts["release"], images=images, settings=settings
    )


def _settings(facts: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """Those that the tables and the model recorded, whatever the report itself was given."""
    sections = {table["recipe"]["stage"]: table["recipe"]["settings"] for table in facts["tables"].values()}
    if card := facts.get("card"):
        sections |= {"model": card["model"], "train": card["train"] | {"seed": card["seed"]}}
    for section, values in sections.items():
        yield from dotted(section, values).items()


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {json.dumps(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)
