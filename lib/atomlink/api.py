"""atomlink's public interface: the names in `__all__`. Each command is one of these functions.

They share these arguments:

    lake: a folder or URI that holds the releases' tables.
    release: a release's name. By default the input's name, or else the lake's only release.
    config: a preset (`default` or `paper`) or the path of a TOML file.
    settings: single settings on top of that, such as `{"pairs.ratio": 3}`.

Stages return what `--json` prints, and do nothing if their output is up to date. Bad input raises
`InputError`; other foreseen failures raise `AtomlinkError`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from atomlink import pipeline
from atomlink.config import Settings, load_settings
from atomlink.console import say, warn
from atomlink.errors import AtomlinkError, InputError
from atomlink.formats.pair_files import PairFile, read_pairs
from atomlink.ingest.inputs import ReleaseFiles
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.report.terminal import describe_stage
from atomlink.storage import Location
from atomlink.training.jobs import EvaluateJob
from atomlink.training.launch import check_workers, launch
from atomlink.training.model_folder import ModelCard, load_model, read_card

__all__ = [
    "AtomlinkError",
    "InputError",
    "doctor",
    "evaluate",
    "features",
    "ingest",
    "pairs",
    "run",
    "score",
    "train",
    "vectors",
]

_Path = str | Path
_Overrides = Mapping[str, object] | None
_SAMPLE = Path(__file__).with_name("sample")


def run(
    *inputs: _Path,
    lake: _Path = "lake",
    release: str | None = None,
    workers: int = 1,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Every stage, then the evaluation, each under its own key. With no input, on the built-in sample."""
    chosen = load_settings(config, settings)
    check_workers(workers, chosen)
    pipeline.vectors_file(chosen)  # A wrong path should not wait for the Spark stages to show.
    files, target = _input(inputs or (_SAMPLE,), lake, release, chosen)
    results = {}
    for stage in (
        lambda: pipeline.ingest(target, files, chosen),
        lambda: pipeline.pairs(target, chosen),
        lambda: pipeline.features(target, chosen),
        lambda: pipeline.vectors(target, chosen),
        lambda: pipeline.train(target, None, workers, chosen),
    ):
        summary = stage()
        say(describe_stage(summary))
        results[summary["stage"]] = summary
    model = _locate(results["train"]["path"], chosen)
    return results | {"evaluate": pipeline.evaluate(model, target, workers, chosen)}


def ingest(
    *inputs: _Path,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Read a release in the UMLS's Rich Release Format into the `atoms` and `edges` tables."""
    chosen = load_settings(config, settings)
    files, target = _input(inputs, lake, release, chosen)
    return pipeline.ingest(target, files, chosen)


def pairs(
    *,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Make the `pairs` table: synonyms, negatives and folds."""
    chosen = load_settings(config, settings)
    return pipeline.pairs(_release(lake, release, chosen), chosen)


def features(
    *,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Make the `features` and `vocabulary` tables: each atom's name and context as token ids."""
    chosen = load_settings(config, settings)
    return pipeline.features(_release(lake, release, chosen), chosen)


def vectors(
    *,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Make the `vectors` table, from the file `vectors.path` or else from the release's own text."""
    chosen = load_settings(config, settings)
    return pipeline.vectors(_release(lake, release, chosen), chosen)


def train(
    *,
    model: str | None = None,
    out: _Path | None = None,
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Train a model, or resume its training. It goes to `out`, by default LAKE/RELEASE/models/MODEL."""
    chosen = load_settings(config, {**(settings or {}), **({"model.name": model} if model else {})})
    return pipeline.train(
        _release(lake, release, chosen), _locate(out, chosen) if out else None, workers, chosen
    )


def evaluate(
    model_dir: _Path,
    *,
    pairs: _Path | None = None,
    workers: int = 1,
    lake: _Path | None = None,
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> dict[str, Any]:
    """Metrics, baselines and slices on the model's test fold, or on a file of labelled `pairs`.

    The lake is by default the one that holds the model, or else `./lake`.
    """
    chosen = load_settings(config, settings)
    check_workers(workers, chosen)
    folder = _locate(model_dir, chosen)
    card = read_card(folder)
    if pairs is not None:
        file = _read_pairs(_locate(pairs, chosen), card, labelled=True)
        if not file.labels:
            raise InputError(f"{pairs} has a header but no pairs.")
        return {"model": card.model.name, "file": str(pairs)} | launch(
            EvaluateJob(folder, file), workers, chosen
        )
    if lake is None:
        home = folder.parent.parent
        lake = home.parent.uri if (home / ATOMS.name).is_folder() else "lake"
    place = _locate(lake, chosen)
    own = card.release if (place / card.release).is_folder() else None
    return pipeline.evaluate(folder, Release.existing(place, release or own), workers, chosen)


def score(
    model_dir: _Path, pairs: _Path, *, config: _Path = "default", settings: _Overrides = None
) -> list[tuple[str, str, float]]:
    """Left name, right name and a score from 0 to 1, for each row of a file of pairs. Needs no Spark."""
    chosen = load_settings(config, settings)
    model = load_model(_locate(model_dir, chosen))
    file = _read_pairs(_locate(pairs, chosen), model.card, labelled=False)

    from atomlink.training.assessment import score_file

    scores = score_file(model, file).tolist()
    return [
        (left.text, right.text, value)
        for left, right, value in zip(file.left, file.right, scores, strict=True)
    ]


def doctor(
    *, store_jars: _Path | None = None, config: _Path = "default", settings: _Overrides = None
) -> dict[str, Any]:
    """Check Java, Delta's jars, Horovod and GPUs. With `store_jars`, fetch the jars into that folder."""
    from atomlink.doctor import examine

    return examine(load_settings(config, settings), Path(store_jars).absolute() if store_jars else None)


def _locate(path: _Path, settings: Settings) -> Location:
    return Location.of(path, settings.storage.options)


def _release(lake: _Path, name: str | None, settings: Settings) -> Release:
    return Release.existing(_locate(lake, settings), name)


def _input(
    inputs: tuple[_Path, ...], lake: _Path, name: str | None, settings: Settings
) -> tuple[ReleaseFiles, Release]:
    if len(inputs) != 1:
        raise InputError(
            f"Give one release folder, not {len(inputs)}: concepts of different releases cannot be mixed."
        )
    files = ReleaseFiles.find(_locate(inputs[0], settings))
    return files, Release.named(_locate(lake, settings), name or files.default_name)


def _read_pairs(file: Location, card: ModelCard, labelled: bool) -> PairFile:
    read = read_pairs(file, labelled)
    if card.model.context and not read.has_context:
        warn(
            f"This model uses context, and {file.name} has no columns such as left_synonyms. "
            "It will judge by names alone, which an lstm model does better."
        )
    return read
