"""A model at work on pairs and on whole vocabularies."""

from collections.abc import Sequence
from typing import Any

from atomlink.api._arguments import (
    Column,
    Overrides,
    PathLike,
    Result,
    Table,
    locate,
    locate_all,
    locate_pairs,
    locate_table,
    release_in,
    settings_of,
    table_options,
)
from atomlink.api._distribution import saying_what_to_install


@saying_what_to_install
def score(
    model_dir: PathLike,
    pairs: Table,
    *,
    verdict: bool = False,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> list[tuple[Any, ...]]:
    """Left name, right name and a score from 0 to 1, for each row of pairs. Needs no Spark.

    With `verdict`, also whether the score reaches the model's threshold.
    """
    from atomlink.commands import evaluate_model

    chosen = settings_of(config, settings)
    file = locate_pairs(pairs, table_options(column, sheet, encoding), chosen)
    return evaluate_model.score(locate(model_dir, chosen), file, verdict)


@saying_what_to_install
def insert(
    terms: Table,
    *,
    out: PathLike,
    precision: float = 0.98,
    reviewed: PathLike | Sequence[PathLike] = (),
    previous: PathLike | None = None,
    reference: PathLike | None = None,
    model_dir: PathLike | None = None,
    workers: int = 1,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Find a CUI, or NEW, for each code of an ontology or a terms table, and write the decisions to `out`.

    `model_dir` replaces the release's matcher, or with another kind of model scores its candidates.
    `previous` is the `out` of the same vocabulary's insertion into an earlier release.
    A `reference` only measures.
    """
    from atomlink.commands import insert

    chosen = settings_of(config, settings, lake, release)
    model = locate(model_dir, chosen) if model_dir else None
    file = locate_table(terms, table_options(column, sheet, encoding), chosen)
    places = file, release_in(lake, release, chosen), locate(out, chosen)
    earlier, answers = (locate(path, chosen) if path else None for path in (previous, reference))
    return insert.insert(
        *places, model, precision, locate_all(reviewed, chosen), earlier, answers, workers, chosen
    )


@saying_what_to_install
def align(
    first: Table,
    second: Table,
    *,
    out: PathLike,
    background: str | None = None,
    model_dir: PathLike | None = None,
    reference: PathLike | None = None,
    one_to_one: bool = True,
    reviewed: PathLike | Sequence[PathLike] = (),
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lake: PathLike = "lake",
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Write the equivalences between two ontologies to `out`. A `reference` only measures them.

    `background` names a release in the lake, or is the folder of a release's RRF files.
    """
    from atomlink.commands import align

    chosen = settings_of(config, settings)
    model, answers = (locate(path, chosen) if path else None for path in (model_dir, reference))
    known = align.find_background(background, locate(lake, chosen), chosen) if background else None
    options = table_options(column, sheet, encoding).for_one_of(2)
    files = [locate_table(own, options, chosen, name) for own, name in ((first, "first"), (second, "second"))]
    return align.align(
        files, locate(out, chosen), known, model, answers, one_to_one, locate_all(reviewed, chosen), chosen
    )


@saying_what_to_install
def cluster(
    *,
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Rebuild concepts without their CUIs into the `clusters` table, and list likely `duplicates`."""
    from atomlink.commands import cluster

    chosen = settings_of(config, settings, lake, release)
    return cluster.cluster(release_in(lake, release, chosen), workers, chosen)
