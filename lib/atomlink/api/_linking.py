"""A user's own terms: their concepts, and their vectors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from atomlink.api._arguments import (
    SAMPLE,
    Column,
    Overrides,
    PathLike,
    Result,
    Table,
    is_path,
    locate,
    locate_table,
    release_in,
    settings_of,
    table_options,
)
from atomlink.commands import data_stages, train_model
from atomlink.commands.outputs import Outputs
from atomlink.config import Settings
from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.mappings.verdict_files import read_verdicts, says_verdicts
from atomlink.formats.table_files import TableOptions
from atomlink.formats.tabular.objects import as_text, is_instance, text_table
from atomlink.formats.tabular.term_sheets import (
    FURTHER_TERMS,
    TermSheet,
    read_term_sheet,
    roles_of,
    with_columns,
)
from atomlink.lake.release import Release
from atomlink.report.terminal.summaries import describe_stage
from atomlink.stages.ingest.inputs import find_input
from atomlink.storage import Location

if TYPE_CHECKING:
    from atomlink.commands.link_index import StoredLinker

_Sources = str | Sequence[str]
Tables = Any  # a `Table`, or a list of several
_OF_EXAMPLES = "example_"


class Linker:
    """A release, and any examples, ready for many calls. `load_linker` makes one."""

    def __init__(
        self, stored: Callable[[], "StoredLinker"], inputs: list[Location], settings: Settings
    ) -> None:
        self._stored, self._inputs, self._settings = stored, inputs, settings

    def link(
        self,
        terms: Table,
        *,
        out: PathLike | None = None,
        to: _Sources = (),
        precision: float = 0.98,
        best_guess: bool = False,
        top: int = 1,
        reviewed: Tables = (),
        previous: Table = None,
        reference: Table = None,
        sssom: PathLike | None = None,
        omop: PathLike | None = None,
        usagi: PathLike | None = None,
        conceptmap: PathLike | None = None,
        athena: PathLike | None = None,
        page: PathLike | None = None,
        column: Column = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """As the function `link`."""
        from atomlink.commands.link import link
        from atomlink.commands.link_options import LinkFiles
        from atomlink.matching.linking.linker import LinkOptions

        options, reading = (
            LinkOptions(_listed(to), precision, best_guess, top),
            _of_terms(column, sheet, encoding),
        )
        # Verdicts may come in the user's own columns, or in any others.
        alike = replace(reading, must_fit=False)
        earlier, known = (
            None if own is None else locate_table(own, alike, self._settings, "the table")
            for own in (previous, reference)
        )
        paths = {
            "out": out,
            "sssom": sssom,
            "omop": omop,
            "usagi": usagi,
            "conceptmap": conceptmap,
            "page": page,
            "athena": athena,
        }
        files = LinkFiles(
            reviewed=_tables(reviewed, alike, self._settings, "reviewed"),
            previous=earlier,
            reference=known,
            **{name: locate(path, self._settings) for name, path in paths.items() if path},
        )
        if is_instance(terms, "pyspark.sql", "DataFrame"):
            from atomlink.commands.link_spark import link_frame

            if files != LinkFiles(reviewed=[]) or top > 1:
                raise InputError(
                    "A Spark DataFrame comes back as one, with no files, verdicts or `top`. "
                    "Save it with its own `write`."
                )
            roles = roles_of(terms.columns, reading, "The DataFrame")
            names = [terms.columns[roles.index(role)] for role in ("term", *FURTHER_TERMS) if role in roles]
            return link_frame(terms, names, self._stored(), options)
        if is_path(terms) and not out:
            raise InputError(f"{terms} is taken for a file, which needs `out`. Put a single term in a list.")
        origin = locate_table(terms, alike, self._settings) if is_path(terms) else None
        outputs = files.outputs([*self._inputs, *filter(None, [origin])])
        terms = terms if is_path(terms) or hasattr(terms, "__len__") else list(terms)
        given = _sheet_of(terms, reading, self._settings)
        if not origin and says_verdicts(given.table.column_names):
            origin = locate_table(given.table, alike, self._settings, "the table")
        answers, summary = link(given, origin, self._stored(), options, files, outputs, self._settings)
        return summary if is_path(terms) else _beside(terms, answers)

    def lookup(self, *terms: str | Sequence[str], to: _Sources = (), top: int = 5) -> Result:
        """As the function `lookup`."""
        texts, linker = [text for own in terms for text in _listed(own)], self._stored().linker
        return {"terms": [linker.lookup(text, _listed(to), top) for text in as_text(texts).to_pylist()]}


def load_linker(
    *,
    examples: Table = None,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Linker:
    """Open a release once, to call `link` and `lookup` many times."""
    reading = table_options(column, sheet, encoding)
    linker = _linker(
        examples, reading, (), workers, lake, release, settings_of(config, settings, lake, release)
    )
    linker._stored()
    return linker


def link(
    terms: Table,
    *,
    out: PathLike | None = None,
    to: _Sources = (),
    examples: Table = None,
    precision: float = 0.98,
    best_guess: bool = False,
    top: int = 1,
    reviewed: Tables = (),
    previous: Table = None,
    reference: Table = None,
    sssom: PathLike | None = None,
    omop: PathLike | None = None,
    usagi: PathLike | None = None,
    conceptmap: PathLike | None = None,
    athena: PathLike | None = None,
    page: PathLike | None = None,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Any:
    """Find each term's concept, and its code in one of the sources `to`.

    A pandas, Arrow or Spark table comes back with the `link_` columns added, and a list as a list of
    dictionaries. A file is written to `out`, and a summary comes back. `examples` are trusted mappings.
    `reviewed` holds verdicts on these rows, and `previous` is an earlier output whose verdicts carry over.
    """
    reading = _of_terms(column, sheet, encoding)
    shared = {
        role: header
        for role, header in table_options(column, None, None).headers.items()
        if role not in ("code", "source", "count")
    }
    of_examples = replace(reading, headers=shared, must_fit=False)
    linker = _linker(
        examples, of_examples, to, workers, lake, release, settings_of(config, settings, lake, release)
    )
    files = {
        "out": out,
        "sssom": sssom,
        "omop": omop,
        "usagi": usagi,
        "conceptmap": conceptmap,
        "athena": athena,
        "page": page,
    }
    return linker.link(
        terms,
        to=to,
        precision=precision,
        best_guess=best_guess,
        top=top,
        reviewed=reviewed,
        previous=previous,
        reference=reference,
        column=column,
        sheet=sheet,
        encoding=encoding,
        **files,
    )


def lookup(
    *terms: str | Sequence[str],
    to: _Sources = (),
    top: int = 5,
    examples: Table = None,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """The likeliest concepts of each term, with their codes, names and parents."""
    linker = _linker(
        examples, TableOptions(), to, 1, lake, release, settings_of(config, settings, lake, release)
    )
    return linker.lookup(*terms, to=to, top=top)


def embed(
    terms: Table,
    *,
    out: PathLike | None = None,
    column: Column = None,
    sheet: str | None = None,
    encoding: str | None = None,
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Any:
    """Each term's vector from the release's encoder: as Parquet in `out`, or else as a NumPy matrix."""
    from atomlink.commands import embed, link_index

    chosen = settings_of(config, settings, lake, release)
    file = locate(out, chosen) if out else None
    if file and file.name.lower().endswith((".csv", ".tsv", ".xlsx", ".txt")):
        raise InputError(f"--out: vectors are written as Parquet, so {file.name} should end in .parquet.")
    Outputs.of_options({"--out": file}, [locate(terms, chosen)] if is_path(terms) else [])
    texts = _sheet_of(terms, table_options(column, sheet, encoding), chosen).terms
    matcher = train_model.current_matcher_of(_release_or_sample(lake, release, chosen), workers, chosen)
    encoder = link_index.encoder_of(matcher, chosen)
    return embed.embed(texts, encoder, file) if file else embed.vectors_of(texts, encoder)


def _linker(
    examples: Table,
    reading: TableOptions,
    to: _Sources,
    workers: int,
    lake: PathLike,
    name: str | None,
    settings: Settings,
) -> Linker:
    """It opens the release at its first call, so that bad arguments are refused before any long work."""
    # An example's code is its answer. Roles that are given for the examples alone win.
    roles = sorted(reading.headers, key=lambda role: role.startswith(_OF_EXAMPLES))
    plain = {role.removeprefix(_OF_EXAMPLES): reading.headers[role] for role in roles}
    headers = {f"target_{role}" if role in ("code", "source") else role: own for role, own in plain.items()}
    files = _tables(examples, replace(reading, headers=headers), settings, "examples")

    @cache
    def stored() -> "StoredLinker":
        from atomlink.commands.link_index import linker_of

        given, release = list(map(read_verdicts, files)), _release_or_sample(lake, name, settings)
        linker = linker_of(release, _listed(to), workers, settings)
        return linker.taught(given, _listed(to), settings.seed) if files else linker

    return Linker(stored, files, settings)


def _tables(given: Tables, reading: TableOptions, settings: Settings, name: str) -> list[Location]:
    """A list of paths or of tables is several. A list of rows is one."""
    if given is None:
        return []
    is_several = isinstance(given, list | tuple) and all(
        is_path(own) or hasattr(own, "columns") for own in given
    )
    return [locate_table(own, reading, settings, name) for own in (given if is_several else [given])]


def _release_or_sample(lake: PathLike, name: str | None, settings: Settings) -> Release:
    """The built-in sample is ingested when it is first asked for."""
    if name == SAMPLE.name and not (release := Release.named(locate(lake, settings), name)).is_ingested:
        say(describe_stage(data_stages.ingest(release, find_input([locate(SAMPLE, settings)]), settings)))
    return release_in(lake, name, settings)


def _listed(given: _Sources | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _of_terms(column: Column, sheet: str | None, encoding: str | None) -> TableOptions:
    options = table_options(column, sheet, encoding)
    headers = {role: header for role, header in options.headers.items() if not role.startswith(_OF_EXAMPLES)}
    return replace(options, headers=headers)


def _sheet_of(terms: Table, reading: TableOptions, settings: Settings) -> TermSheet:
    if is_path(terms):
        return read_term_sheet(locate_table(terms, reading, settings))
    table = terms if isinstance(terms, pa.Table) else text_table(terms, ["term"])
    return TermSheet(table, roles_of(table.column_names, reading, "The table"))


def _beside(terms: Table, answers: pa.Table) -> Any:
    """The same kind of table, with the answers."""
    if isinstance(terms, pa.Table | pa.RecordBatch):
        return with_columns(pa.table(terms), answers)
    if isinstance(terms, pa.Array | pa.ChunkedArray):
        return with_columns(pa.table({"term": terms}), answers)
    if is_instance(terms, "pandas", "Series"):
        terms = terms.to_frame("term" if terms.name is None else terms.name)
    if is_instance(terms, "pandas", "DataFrame"):
        return terms.assign(**{name: own.to_numpy() for name, own in answers.to_pandas().items()})
    if isinstance(terms, dict):
        return terms | answers.to_pydict()
    rows = zip(terms, answers.to_pylist(), strict=True)
    return [(row if isinstance(row, dict) else {"term": row}) | answer for row, answer in rows]
