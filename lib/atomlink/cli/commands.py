"""Commands and their options. `atomlink.api` loads inside each, so that `--help` is instant."""

import csv
import json
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from atomlink.errors import InputError
from atomlink.report.terminal import describe_checks, describe_evaluation, describe_stage

app = typer.Typer(
    help="Learn which biomedical terms mean the same thing from a UMLS Metathesaurus release.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Lake = Annotated[str, typer.Option(metavar="DIR", help="Folder or URI of the Delta tables.")]
ReleaseName = Annotated[
    str | None,
    typer.Option(
        "--release", metavar="NAME", help="By default the input's name, or the lake's only release."
    ),
]
Config = Annotated[str, typer.Option(metavar="PRESET_OR_FILE", help="default, paper, or a TOML file.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Workers = Annotated[int, typer.Option(metavar="N", help="Number of Horovod workers.")]
ModelDir = Annotated[str, typer.Argument(metavar="MODEL_DIR", help="A folder that `train` wrote.")]


@app.command()
def run(
    inputs: Annotated[list[str] | None, typer.Argument(metavar="[INPUT]", help="A release folder.")] = None,
    workers: Workers = 1,
    lake: Lake = "lake",
    release: ReleaseName = None,
    config: Config = "default",
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Run every stage that is out of date, then evaluate. With no input, use the built-in sample."""
    from atomlink import api

    results = api.run(
        *inputs or (),
        workers=workers,
        lake=lake,
        release=release,
        config=config,
        settings=_parse(assignments),
    )
    _show(results, as_json, lambda results: "\n" + describe_evaluation(results["evaluate"]))


@app.command()
def ingest(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT", help="A release folder.")],
    lake: Lake = "lake",
    release: ReleaseName = None,
    config: Config = "default",
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Read a release's RRF files into the atoms and edges tables."""
    from atomlink import api

    _show(
        api.ingest(*inputs, lake=lake, release=release, config=config, settings=_parse(assignments)), as_json
    )


def _add_stage(name: str, description: str) -> None:
    @app.command(name, help=description)
    def stage(
        lake: Lake = "lake",
        release: ReleaseName = None,
        config: Config = "default",
        assignments: Assignments = None,
        as_json: AsJson = False,
    ) -> None:
        from atomlink import api

        _show(
            getattr(api, name)(lake=lake, release=release, config=config, settings=_parse(assignments)),
            as_json,
        )


_add_stage("pairs", "Make synonym pairs, negatives and folds.")
_add_stage("features", "Make each atom's context bags, and the vocabulary.")
_add_stage("vectors", "Read word vectors from vectors.path, or train them on the release.")


@app.command()
def train(
    model: Annotated[str | None, typer.Option(metavar="NAME", help="lstm or cnn-lstm.")] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="By default LAKE/RELEASE/models/NAME.")
    ] = None,
    workers: Workers = 1,
    lake: Lake = "lake",
    release: ReleaseName = None,
    config: Config = "default",
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Train a model. After an interruption, the same command resumes."""
    from atomlink import api

    summary = api.train(
        model=model,
        out=out,
        workers=workers,
        lake=lake,
        release=release,
        config=config,
        settings=_parse(assignments),
    )
    _show(summary, as_json)


@app.command()
def evaluate(
    model_dir: ModelDir,
    pairs: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labelled pairs, instead of the test fold.")
    ] = None,
    workers: Workers = 1,
    lake: Annotated[
        str | None, typer.Option(metavar="DIR", help="By default the model's own, or ./lake.")
    ] = None,
    release: ReleaseName = None,
    config: Config = "default",
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model beside the baselines, overall and on slices."""
    from atomlink import api

    figures = api.evaluate(
        model_dir,
        pairs=pairs,
        workers=workers,
        lake=lake,
        release=release,
        config=config,
        settings=_parse(assignments),
    )
    _show(figures, as_json, describe_evaluation)


@app.command()
def score(
    model_dir: ModelDir,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Pairs of names, in columns left and right.")],
    config: Config = "default",
    assignments: Assignments = None,
) -> None:
    """Print left, right and score as TSV, one row for each row of a file."""
    from atomlink import api

    rows = api.score(model_dir, file, config=config, settings=_parse(assignments))
    writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    writer.writerow(("left", "right", "score"))
    writer.writerows((left, right, f"{value:.6f}") for left, right, value in rows)


@app.command()
def doctor(
    store_jars: Annotated[
        str | None, typer.Option(metavar="DIR", help="Fetch Delta's jars for an offline cluster.")
    ] = None,
    config: Config = "default",
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Check Java, Delta's jars, Horovod and GPUs, and say how to mend each."""
    from atomlink import api

    report = api.doctor(store_jars=store_jars, config=config, settings=_parse(assignments))
    _show(report, as_json, describe_checks)
    raise typer.Exit(0 if report["ok"] else 1)


def _parse(assignments: list[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: expected KEY=VALUE, such as pairs.ratio=3.")
        settings[key.strip()] = value.strip()
    return settings


def _show(
    result: dict[str, Any], as_json: bool, describe: Callable[[dict[str, Any]], str] = describe_stage
) -> None:
    from atomlink.training.launch import is_first_rank

    if is_first_rank():
        print(json.dumps(result, ensure_ascii=False) if as_json else describe(result))
