"""The shapes of results. They are dicts at run time, as `api` returns them and `--json` prints them."""

import time
from typing import Any, NotRequired, TypedDict

Json = dict[str, Any]  # where the data decides the keys, as in a manifest's counts


class StageResult(TypedDict):
    stage: str
    skipped: bool
    seconds: float


def stage_result(stage: str, skipped: bool, started: float) -> StageResult:
    return {"stage": stage, "skipped": skipped, "seconds": round(time.monotonic() - started, 1)}


class InsertCounts(TypedDict):
    release: str
    terms: int
    matched: int
    new: int
    new_concepts: int
    precision: float
    accepted: int
    to_review: int
    reviewed: int
    ignored: int
    reference: NotRequired[Json]


class Agreement(TypedDict):
    tp: int
    fp: int
    fn: int
    precision: float
    recall: float
    f1: float


class Evaluation(TypedDict):
    figures: Json  # by scorer and slice
    curves: Json
    examples: dict[str, list[Json]]
    atoms_version: NotRequired[int]


class Diff(TypedDict):
    atoms: dict[str, int]
    concepts: dict[str, int]
    sources: dict[str, dict[str, int]]
    notes: list[str]


class Comparison(TypedDict):
    """Of a release with the one before it."""

    diff: Json
    evaluate: Json | None
    insertion: Json


class ReleaseState(TypedDict):
    atoms: int | None
    concepts: int | None
    previous: str | None
    tables: dict[str, Json]
    models: list[dict[str, str]]
