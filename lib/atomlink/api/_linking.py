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
from atomlink.config import Settings
from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.mappings.examples import read_examples
from atomlink.formats.table_files import TableOptions
from atomlink.formats.tabular.objects import as_text, is_instance, text_table
from atomlink.formats.tabular.term_sheets import TermSheet, read_term_sheet, roles_of, with_columns
from atomlink.lake.release import Release
from atomlink.report.terminal.summaries import describe_stage
from atomlink.stages.ingest.inputs import find_input
from atomlink.storage import Location

if TYPE_CHECKING:
    from atomlink.commands.link_index import StoredLinker

_Sources = str | Sequence[str]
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
        sssom: PathLike | None = None,
        omop: PathLike | None = None,
        athena: PathLike | None = None,
        page: PathLike | None = None,
        column: Column = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """As the function `link`."""
        from atomlink.commands.link import LinkFiles, link
        from atomlink.matching.linking.linker import LinkOptions

        options, reading = LinkOptions(_listed(to), precision, best_guess), _of_terms(column, sheet, encoding)
        files = LinkFiles(
            *(locate(own, self._settings) if own else None for own in (out, sssom, omop, athena, page))
        )
        if is_instance(terms, "pyspark.sql", "DataFrame"):
            from atomlink.commands.link_spark import link_frame

            if out or sssom or omop or page:
                raise InputError("A Spark DataFrame comes back as one. Save it with its own `write`.")
            name = terms.columns[roles_of(terms.columns, reading, "The DataFrame").index("term")]
            return link_frame(terms, name, self._stored(), options)
        if is_path(terms) and not out:
            raise InputError(f"{terms} is taken for a file, which needs `out`. Put a single term in a list.")
        files.check([*self._inputs, *([locate(terms, self._settings)] if is_path(terms) else [])])
        terms = terms if is_path(terms) or hasattr(terms, "__len__") else list(terms)
        given = _sheet_of(terms, reading, self._settings)
        answers, summary = link(given, self._stored, options, files, self._settings)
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
    sssom: PathLike | None = None,
    omop: PathLike | None = None,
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
    """
    reading = _of_terms(column, sheet, encoding)
    shared = {
        role: header
        for role, header in table_options(column, None, None).headers.items()
        if role not in ("code", "source")
    }
    of_examples = replace(reading, headers=shared, must_fit=False)
    linker = _linker(
        examples, of_examples, to, workers, lake, release, settings_of(config, settings, lake, release)
    )
    files = {"out": out, "sssom": sssom, "omop": omop, "athena": athena, "page": page}
    return linker.link(
        terms,
        to=to,
        precision=precision,
        best_guess=best_guess,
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
    from atomlink.commands import link, link_index

    chosen = settings_of(config, settings, lake, release)
    file = locate(out, chosen) if out else None
    if file and file.name.lower().endswith((".csv", ".tsv", ".xlsx", ".txt")):
        raise InputError(f"--out: vectors are written as Parquet, so {file.name} should end in .parquet.")
    link.check_apart({"--out": file}, [locate(terms, chosen)] if is_path(terms) else [])
    texts = _sheet_of(terms, table_options(column, sheet, encoding), chosen).terms
    matcher = train_model.current_matcher_of(_release_or_sample(lake, release, chosen), workers, chosen)
    encoder = link_index.encoder_of(matcher, chosen)
    return link.embed(texts, encoder, file) if file else link.vectors_of(texts, encoder)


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
    roles = sorted(reading.headers, key=lambda role: role.startswith(_OF_EXAMPLES))
    reading = replace(
        reading, headers={role.removeprefix(_OF_EXAMPLES): reading.headers[role] for role in roles}
    )
    file = None if examples is None else locate_table(examples, reading, settings, "examples")

    @cache
    def stored() -> "StoredLinker":
        from atomlink.commands.link_index import linker_of

        given, release = read_examples(file) if file else None, _release_or_sample(lake, name, settings)
        linker = linker_of(release, _listed(to), workers, settings)
        return linker if given is None else linker.taught(given, _listed(to), settings.seed)

    return Linker(stored, [file] if file else [], settings)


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
