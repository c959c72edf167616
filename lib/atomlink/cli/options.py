"""The options that commands share, and the printing of results."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import typer

from atomlink.errors import InputError
from atomlink.report.terminal.summaries import describe_stage

if TYPE_CHECKING:
    from atomlink import api as api
else:

    class _Api:
        """`atomlink.api`, loaded on first use, so that `--help` is instant."""

        def __getattr__(self, name: str) -> Any:
            return getattr(import_module("atomlink.api"), name)

    api = _Api()

Result = dict[str, Any]

app = typer.Typer(
    help="Learn which biomedical terms mean the same thing from a UMLS Metathesaurus release.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def option(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description)


def argument(metavar: str, description: str) -> Any:
    return typer.Argument(metavar=metavar, help=description)


_SHARED = {
    "column": (
        Annotated[list[str] | None, option("ROLE=HEADER", "Such as term=Diagnosis; may be repeated.")],
        None,
    ),
    "sheet": (Annotated[str | None, option("NAME", "The sheet of a workbook.")], None),
    "encoding": (Annotated[str | None, option("NAME", "Of a text file, such as cp1250.")], None),
    "workers": (Annotated[int, option("N", "Number of Horovod workers.")], 1),
    "lake": (Annotated[str, option("DIR", "Folder or URI of the Delta tables.")], "lake"),
    "release": (
        Annotated[str | None, option("NAME", "By default the input's name, or the lake's only release.")],
        None,
    ),
    "config": (
        Annotated[str, option("PRESET_OR_FILE", "default, paper, fernandes, a TOML file, or release.")],
        "default",
    ),
    "settings": (
        Annotated[list[str] | None, option("KEY=VALUE", "One setting; may be repeated.", "--set")],
        None,
    ),
    "as_json": (Annotated[bool, typer.Option("--json", help="Print one JSON object.")], False),
}
IN_LAKE = ("lake", "release")
READS_TABLE = ("column", "sheet", "encoding")


def command(
    *shared: str, describe: Callable[[Result], str] | None = describe_stage, group: typer.Typer = app
) -> Callable[[Callable[..., Any]], None]:
    """Register a function as a command that prints its result, as text or as JSON.

    It takes the `shared` options, `--config` and `--set` as keyword arguments, ready for `atomlink.api`.
    """

    def register(function: Callable[..., Any]) -> None:
        own = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
        names = {*shared, "config", "settings", *["as_json"] * bool(describe)} - {p.name for p in own}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in _SHARED.items()
            if name in names
        ]

        @wraps(function)
        def run(as_json: bool = False, settings: list[str] | None = None, **values: object) -> None:
            from atomlink.distributed.ranks import is_first_rank

            result = function(settings=_parse(settings), **values)
            if describe and is_first_rank():
                print(json.dumps(result, ensure_ascii=False) if as_json else describe(result))
            if describe and not result.get("ok", True):
                raise typer.Exit(1)

        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        group.command()(run)

    return register


def _parse(assignments: list[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(
                "--set: expected KEY=VALUE, such as pairs.ratio=3."
            )  # It may be a secret, so it is not shown.
        settings[key.strip()] = value.strip()
    return settings
