"""The commands."""

from typing import Annotated, Any

import typer

from atomlink.cli.options import IN_LAKE, READS_TABLE, Result, api, argument, command, option
from atomlink.report.terminal.releases import (
    describe_cleaning,
    describe_diff,
    describe_inventory,
    describe_run,
)
from atomlink.report.terminal.summaries import describe_checks, describe_evaluation

_INPUTS = "A release's folder or archive, or ontologies and their SSSOM mappings."
ModelDir = Annotated[str, argument("MODEL_DIR", "A folder that `train` wrote.")]
Reviewed = Annotated[list[str] | None, option("FILE", "Verdicts that win over the matcher; may be repeated.")]
Out = Annotated[str, option("DIR", "A folder for the results.")]


@command(*READS_TABLE, "workers", *IN_LAKE, describe=describe_run)
def run(
    inputs: Annotated[list[str] | None, argument("[INPUT]...", _INPUTS)] = None,
    previous: Annotated[
        str | None, option("NAME", "The release before, to go on from and compare with.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would run, and why.")] = False,
    **shared: Any,
) -> Result:
    """Run every stage that is out of date, evaluate and report. With no input, on the built-in sample."""
    return api.run(*inputs or (), previous=previous, dry_run=dry_run, **shared)


@command(*READS_TABLE, *IN_LAKE)
def ingest(inputs: Annotated[list[str], argument("INPUT...", _INPUTS)], **shared: Any) -> Result:
    """Read a release, or ontologies, into the atoms and edges tables."""
    return api.ingest(*inputs, **shared)


@command(*IN_LAKE)
def pairs(**shared: Any) -> Result:
    """Make synonym pairs, negatives and folds."""
    return api.pairs(**shared)


@command(*IN_LAKE)
def features(**shared: Any) -> Result:
    """Make each atom's context bags, and the vocabulary."""
    return api.features(**shared)


@command(*IN_LAKE)
def vectors(**shared: Any) -> Result:
    """Read word vectors from vectors.path, or train them on the release."""
    return api.vectors(**shared)


@command(*READS_TABLE, "workers", *IN_LAKE)
def train(
    model: Annotated[
        str | None, option("NAME", "cnn-lstm, matcher, pretrained, lstm, bigru or r-transformer.")
    ] = None,
    out: Annotated[str | None, option("DIR", "By default LAKE/RELEASE/models/NAME.")] = None,
    pairs: Annotated[str | None, option("FILE", "Labelled pairs to learn from, instead of the lake.")] = None,
    from_model: Annotated[str | None, option("MODEL_DIR", "A trained model to go on from.", "--from")] = None,
    **shared: Any,
) -> Result:
    """Train a model. After an interruption, the same command resumes."""
    return api.train(model=model, out=out, pairs=pairs, from_model=from_model, **shared)


@command(*READS_TABLE, "workers", "release", describe=describe_evaluation)
def evaluate(
    model_dir: ModelDir,
    pairs: Annotated[str | None, option("FILE", "Labelled pairs, instead of the test fold.")] = None,
    lake: Annotated[str | None, option("DIR", "By default the model's own, or ./lake.")] = None,
    **shared: Any,
) -> Result:
    """Measure a model beside the baselines, overall and on slices."""
    return api.evaluate(model_dir, pairs=pairs, lake=lake, **shared)


@command(*READS_TABLE, describe=None)
def score(
    model_dir: ModelDir,
    file: Annotated[str, argument("FILE", "Pairs of names, in columns left and right.")],
    verdict: Annotated[
        bool, typer.Option("--verdict", help="Add whether each pair reaches the threshold.")
    ] = False,
    **shared: Any,
) -> None:
    """Print left, right and score as TSV, one row for each row of a file."""
    from atomlink.formats.tabular.writers import to_tsv

    rows = api.score(model_dir, file, verdict=verdict, **shared)
    header, verdicts = ("left", "right", "score", *["verdict"] * verdict), ("different", "synonym")
    cells = (
        (left, right, f"{value:.6f}", *(verdicts[bool(own)] for own in rest))
        for left, right, value, *rest in rows
    )
    print(to_tsv(header, cells).decode(), end="")


@command(*READS_TABLE, "workers", *IN_LAKE)
def insert(
    terms: Annotated[str, argument("TERMS", "An ontology or a terms table.")],
    out: Out,
    precision: Annotated[float, option("SHARE", "The least confidence of an accepted decision.")] = 0.98,
    reviewed: Reviewed = None,
    previous: Annotated[
        str | None, option("DIR", "This vocabulary's insertion into an earlier release.")
    ] = None,
    reference: Annotated[str | None, option("FILE", "Known answers, only to measure against.")] = None,
    model: Annotated[
        str | None, option("MODEL_DIR", "Another matcher, or any model to score the candidates.")
    ] = None,
    **shared: Any,
) -> Result:
    """Find a concept of the release, or NEW, for each code of a vocabulary."""
    return api.insert(
        terms,
        out=out,
        precision=precision,
        reviewed=reviewed or (),
        previous=previous,
        reference=reference,
        model_dir=model,
        **shared,
    )


@command(*READS_TABLE, "lake")
def align(
    first: Annotated[str, argument("A", "An ontology or a terms table.")],
    second: Annotated[str, argument("B", "Another.")],
    out: Out,
    background: Annotated[
        str | None, option("RELEASE", "A release in the lake, or its files, to learn from.")
    ] = None,
    model: Annotated[str | None, option("MODEL_DIR", "A trained matcher to start from.")] = None,
    reference: Annotated[str | None, option("FILE", "SSSOM or OAEI mappings to measure against.")] = None,
    reviewed: Reviewed = None,
    one_to_one: Annotated[
        bool, typer.Option("--one-to-one/--many-to-many", help="Whether a class has one match at most.")
    ] = True,
    **shared: Any,
) -> Result:
    """Find the equivalent classes of two ontologies."""
    options: Result = {"background": background, "reference": reference, "one_to_one": one_to_one}
    return api.align(first, second, out=out, model_dir=model, reviewed=reviewed or (), **options, **shared)


@command("workers", *IN_LAKE)
def cluster(**shared: Any) -> Result:
    """Rebuild a release's concepts without their CUIs, and list likely duplicate CUIs."""
    return api.cluster(**shared)


@command("lake")
def apply(
    inserted: Annotated[str, argument("INSERTED_DIR", "The --out folder of `insert`.")],
    name: Annotated[str, option("NAME", "The new release.", "--as")],
    release: Annotated[str | None, option("NAME", "By default the one that `insert` worked on.")] = None,
    **shared: Any,
) -> Result:
    """Make a new release from an old one and an insertion's accepted and reviewed decisions."""
    return api.apply(inserted, name=name, release=release, **shared)


@command(*IN_LAKE)
def export(out: Out, **shared: Any) -> Result:
    """Write a release as RRF."""
    return api.export(out=out, **shared)


@command("lake", describe=describe_diff)
def diff(
    old: Annotated[str, argument("OLD", "A release in the lake.")],
    new: Annotated[str, argument("NEW", "A later one.")],
    **shared: Any,
) -> Result:
    """Count the atoms and concepts that changed between two releases."""
    return api.diff(old, new, **shared)


@command("workers", *IN_LAKE, describe=lambda result: result["path"])
def report(
    model: Annotated[str | None, option("MODEL_DIR", "By default the release's own.")] = None,
    out: Annotated[str | None, option("FILE", "By default LAKE/RELEASE/report.html.")] = None,
    **shared: Any,
) -> Result:
    """Write one HTML file on a release and its model."""
    return api.report(model_dir=model, out=out, **shared)


@command("lake", describe=describe_inventory)
def releases(**shared: Any) -> Result:
    """List the lake's releases, tables and models, and which are stale."""
    return api.releases(**shared)


@command("lake", describe=describe_cleaning)
def clean(
    keep: Annotated[
        list[str] | None, option("MODEL_DIR", "A model that was moved after training; may be repeated.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be freed.")] = False,
    release: Annotated[str | None, option("NAME", "By default all of them.")] = None,
    **shared: Any,
) -> Result:
    """Free what was replaced and no model needs, and say what that loses."""
    return api.clean(keep=keep or (), dry_run=dry_run, release=release, **shared)


@command(*IN_LAKE)
def restore(
    model_dir: Annotated[
        str | None, argument("[MODEL_DIR]", "Without it, the release's atoms are put back.")
    ] = None,
    **shared: Any,
) -> Result:
    """Put back what `train` or `ingest` replaced."""
    return api.restore(model_dir, **shared)


@command("workers", *IN_LAKE, describe=describe_checks)
def doctor(
    store_jars: Annotated[str | None, option("DIR", "Fetch Delta's jars for an offline cluster.")] = None,
    install_horovod: Annotated[
        bool, typer.Option("--install-horovod", help="Compile Horovod into this environment.")
    ] = False,
    nccl: Annotated[bool, typer.Option("--nccl", help="With --install-horovod: build it for GPUs.")] = False,
    time_steps: Annotated[int, option("N", "Time N training steps on the release, to size a job.")] = 0,
    **shared: Any,
) -> Result:
    """Check Java, Delta's jars, Horovod and GPUs, and say how to mend each."""
    return api.doctor(
        store_jars=store_jars, install_horovod=install_horovod, nccl=nccl, time_steps=time_steps, **shared
    )
