"""The commands that repeat the two papers' experiments."""

import re
from typing import Annotated, Any

import typer

from atomlink.cli.core_commands import Out
from atomlink.cli.options import IN_LAKE, Result, api, app, argument, command, option
from atomlink.errors import InputError

group = typer.Typer(
    help="Repeat a paper's experiments, and print its tables.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(group, name="experiments")

Job = Annotated[str, option("I/N", "Do the I-th of N shares of the cells. Jobs share --out.")]


@command("workers", *IN_LAKE, describe=lambda result: result["markdown"], group=group)
def yip(
    out: Out,
    experiments: Annotated[
        str, option("LIST", "Of 1 to 5, and 0 for a CNN-LSTM without context.")
    ] = "1,2,3,4,5",
    ratios: Annotated[str, option("LIST", "Negatives for each positive.")] = "1,3,4,6,10",
    folds: Annotated[str, option("LIST", "Test folds, of 0 to 4.")] = "0,1,2,3,4",
    test_ratio: Annotated[
        int | None, option("N", "Test every cell at this ratio, on the same pairs.")
    ] = None,
    job: Job = "1/1",
    config: Annotated[
        str, option("PRESET_OR_FILE", "The protocol: paper, default, or a TOML file.")
    ] = "paper",
    **shared: Any,
) -> Result:
    """Yip's Tables 8 and 9, on an ingested release."""
    grid: dict[str, Any] = {
        "experiments": _items(experiments),
        "ratios": _numbers(ratios, "--ratios"),
        "folds": _numbers(folds, "--folds"),
    }
    return api.experiments_yip(out=out, test_ratio=test_ratio, job=_job(job), config=config, **grid, **shared)


@command("workers", "lake", describe=lambda result: result["markdown"], group=group)
def fernandes(
    pair_files: Annotated[list[str], argument("PAIR_FILES...", "The test sets.")],
    out: Out,
    models: Annotated[str, option("LIST", "The models to compare.")] = "bigru,r-transformer,matcher",
    parts: Annotated[
        str, option("LIST", "The experiments to run.")
    ] = "cross-domain,positions,sizes,fine-tuning,all-sets",
    training_pairs: Annotated[int, option("N", "The size of the generic training set, at most.")] = 1_250_000,
    fine_tune_on: Annotated[
        str, option("LIST", "The files, without their endings, that Table 4 covers. By default all.")
    ] = "",
    job: Job = "1/1",
    release: Annotated[
        list[str] | None, option("NAME", "Gives the generic training set; may be repeated.")
    ] = None,
    **shared: Any,
) -> Result:
    """Fernandes's Tables 2 to 4 and Figure 2, on files of labelled pairs."""
    plan: dict[str, Any] = {
        "models": _items(models),
        "parts": _items(parts),
        "training_pairs": training_pairs,
        "fine_tune_on": _items(fine_tune_on, between=","),
    }
    return api.experiments_fernandes(
        *pair_files, out=out, job=_job(job), release=release or (), **plan, **shared
    )


def _items(text: str, between: str = r"[,\s]") -> list[str]:
    return [item.strip() for item in re.split(between, text) if item.strip()]


def _numbers(text: str, name: str) -> list[int]:
    if not all(item.isdecimal() for item in _items(text)):
        raise InputError(f"{name} {text}: expected whole numbers with commas between them.")
    return [int(item) for item in _items(text)]


def _job(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise InputError(f"--job {text}: expected I/N, such as 2/5.")
    return int(index), int(count)
