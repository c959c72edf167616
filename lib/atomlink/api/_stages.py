"""From a release to a model: the stages, and the upkeep of their lake."""

import os
from collections.abc import Sequence
from pathlib import Path

from atomlink.api._arguments import (
    SAMPLE,
    Column,
    Overrides,
    PathLike,
    Result,
    Table,
    input_of,
    locate,
    locate_all,
    locate_pairs,
    release_in,
    settings_of,
    table_options,
)
from atomlink.api._distribution import saying_what_to_install
from atomlink.commands import data_stages, train_model
from atomlink.config import Settings
from atomlink.distributed.launch import check_workers
from atomlink.errors import InputError
from atomlink.formats.tabular.pair_files import read_pairs
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.model_store import read_card
from atomlink.models.registry import MATCHER
from atomlink.stages.ingest.inputs import Input, recipe_of


@saying_what_to_install
def run(
    *inputs: Table,
    previous: str | None = None,
    dry_run: bool = False,
    workers: int = 1,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Every stage, the evaluation and the report, each under its own key.

    With no input, on the named release as it was ingested or applied, or else on the built-in sample.
    `previous` names an earlier release in the lake, whose folds and model this one goes on from.
    `dry_run` only lists the `steps` that would run, and why.
    """
    from atomlink.commands import run_release

    options = table_options(column, sheet, encoding)
    given, target = input_of(
        inputs or (SAMPLE,), options, lake, release, settings_of(_without_release(config), settings)
    )
    chosen = settings_of(config, settings, lake, target.name, previous or target.name)
    is_stored = not inputs and target.is_ingested and not _is_from(target, given, chosen)
    arguments = target, None if is_stored else given, release_in(lake, previous, chosen) if previous else None
    return run_release.plan(*arguments, chosen) if dry_run else run_release.run(*arguments, workers, chosen)


@saying_what_to_install
def ingest(
    *inputs: Table,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Read a UMLS release, or ontologies and their SSSOM mappings, into the `atoms` and `edges` tables."""
    options = table_options(column, sheet, encoding)
    given, target = input_of(inputs, options, lake, release, settings_of(_without_release(config), settings))
    return data_stages.ingest(target, given, settings_of(config, settings, lake, target.name))


@saying_what_to_install
def pairs(
    *,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Make the `pairs` table: synonyms, negatives and folds."""
    chosen = settings_of(config, settings, lake, release)
    return data_stages.pairs(release_in(lake, release, chosen), chosen)


@saying_what_to_install
def features(
    *,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Make the `features` and `vocabulary` tables: each atom's name and context as token ids."""
    chosen = settings_of(config, settings, lake, release)
    return data_stages.features(release_in(lake, release, chosen), chosen)


@saying_what_to_install
def vectors(
    *,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Make the `vectors` table, from the file `vectors.path` or else from the release's own text."""
    chosen = settings_of(config, settings, lake, release)
    return data_stages.vectors(release_in(lake, release, chosen), chosen)


@saying_what_to_install
def train(
    *,
    model: str | None = None,
    out: PathLike | None = None,
    pairs: Table = None,
    from_model: PathLike | None = None,
    workers: int = 1,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Train a model, or resume its training: on a release, or on a file of labelled `pairs`.

    It goes to `out`, by default LAKE/RELEASE/models/MODEL, or LAKE/models/FILE-MODEL for a file.
    `from_model` is a trained model to go on from, whose kind and shape the new one has.
    """
    from atomlink.commands import run_release

    overrides = {**(settings or {}), **({"model.name": model} if model else {})}
    chosen = settings_of(config, overrides, lake, release)
    start, folder = (locate(path, chosen) if path else None for path in (from_model, out))
    if start:
        named = chosen.model.model_dump(include=chosen.model.model_fields_set)
        chosen = chosen.model_copy(update={"model": read_card(start).model}).changed("model", **named)
    if pairs is None:
        return run_release.train(release_in(lake, release, chosen), folder, workers, chosen, start)
    if not (start or "name" in chosen.model.model_fields_set):
        chosen = chosen.changed("model", name=MATCHER)
    file = locate_pairs(pairs, table_options(column, sheet, encoding), chosen)
    folder = folder or locate(lake, chosen) / "models" / f"{file.stem}-{chosen.model.name}"
    return train_model.train_on_pairs(read_pairs(file, labelled=True), folder, workers, chosen, start)


@saying_what_to_install
def evaluate(
    model_dir: PathLike,
    *,
    pairs: Table = None,
    workers: int = 1,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lake: PathLike | None = None,
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Metrics, baselines and slices on the model's test fold, or on a file of labelled `pairs`.

    The lake is by default the one that holds the model, or else `./lake`.
    """
    from atomlink.commands import evaluate_model

    chosen = settings_of(config, settings, lake or "lake", release)
    check_workers(workers, chosen)
    folder = locate(model_dir, chosen)
    card = read_card(folder)
    if pairs is not None:
        file = locate_pairs(pairs, table_options(column, sheet, encoding), chosen)
        return evaluate_model.evaluate_on_file(folder, file, workers, chosen)
    if lake is None:
        home = folder.parent.parent
        lake = home.parent.uri if (home / ATOMS.name).is_folder() else "lake"
    own = card.release if card.release and (locate(lake, chosen) / card.release).is_folder() else None
    return evaluate_model.evaluate(folder, release_in(lake, release or own, chosen), workers, chosen)[
        "figures"
    ]


@saying_what_to_install
def apply(
    inserted: PathLike,
    *,
    name: str,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Make the release `name`: the one that `insert` worked on, and its accepted and reviewed decisions."""
    from atomlink.commands import apply

    chosen = settings_of(_without_release(config), settings)
    return apply.apply(locate(inserted, chosen), name, locate(lake, chosen), release, chosen)


@saying_what_to_install
def export(
    *,
    out: PathLike,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Write the release as RRF, into `out`/META. Needs no Spark."""
    from atomlink.commands import export

    chosen = settings_of(config, settings, lake, release)
    return export.export(release_in(lake, release, chosen), locate(out, chosen))


@saying_what_to_install
def diff(
    old: str, new: str, *, lake: PathLike = "lake", config: PathLike = "default", settings: Overrides = None
) -> Result:
    """What changed between two releases in the lake."""
    from atomlink.commands import succession

    chosen = settings_of(config, settings)
    return succession.diff(release_in(lake, old, chosen), release_in(lake, new, chosen), chosen)


@saying_what_to_install
def report(
    *,
    model_dir: PathLike | None = None,
    out: PathLike | None = None,
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Write one HTML file on a release and its model, by default LAKE/RELEASE/report.html."""
    from atomlink.commands import run_release

    chosen = settings_of(config, settings, lake, release)
    model, file = (locate(path, chosen) if path else None for path in (model_dir, out))
    return run_release.report(release_in(lake, release, chosen), model, file, workers, chosen)


@saying_what_to_install
def releases(*, lake: PathLike = "lake", config: PathLike = "default", settings: Overrides = None) -> Result:
    """The lake's releases, tables and models, and which of them are stale."""
    from atomlink.commands import upkeep

    return upkeep.inventory(locate(lake, settings_of(config, settings)))


@saying_what_to_install
def clean(
    *,
    keep: PathLike | Sequence[PathLike] = (),
    dry_run: bool = False,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Free replaced models, the table versions that no model needs, and what the cache has of examples.

    `keep` names models that were moved after training.
    """
    from atomlink.commands import upkeep
    from atomlink.datasets.node_cache import NodeCache

    chosen = settings_of(config, settings, lake, release)
    return upkeep.clean(
        locate(lake, chosen), release, locate_all(keep, chosen), dry_run, NodeCache.of(chosen.workers)
    )


@saying_what_to_install
def restore(
    model_dir: PathLike | None = None,
    *,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Put back the model that `train` replaced in `model_dir`, or else the atoms that `ingest` replaced."""
    from atomlink.commands import restore

    chosen = settings_of(config, settings, lake, release)
    if model_dir:
        return restore.restore_model(locate(model_dir, chosen))
    return restore.restore_atoms(release_in(lake, release, chosen))


@saying_what_to_install
def doctor(
    *,
    store_jars: PathLike | None = None,
    install_horovod: bool = False,
    nccl: bool = False,
    time_steps: int = 0,
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Check Java, Delta's jars, Horovod and GPUs. If asked, first store the jars or build Horovod.

    `time_steps` times so many training steps on a release that has its pairs and features.
    """
    from atomlink.commands.doctor import examine
    from atomlink.distributed.horovod_build import install

    if time_steps < 0:
        raise InputError(f"--time-steps is {time_steps}, and cannot be negative.")
    if nccl and not install_horovod:
        raise InputError("--nccl says how to build Horovod. Add --install-horovod.")
    chosen = settings_of(config, settings, lake, release)
    timed = release_in(lake, release, chosen) if time_steps else None
    if install_horovod:
        install(nccl)
    return examine(chosen, Path(store_jars).absolute() if store_jars else None, workers, timed, time_steps)


def _without_release(config: PathLike) -> PathLike:
    """For what comes before the release is known."""
    return "default" if config == "release" and not os.path.isfile(config) else config


def _is_from(release: Release, given: Input, settings: Settings) -> bool:
    """Or another program has changed its atoms, which must then be ingested again."""
    stored = release.find(ATOMS)
    return not stored or stored.manifest.recipe.inputs == recipe_of([given], settings.ingest).inputs
