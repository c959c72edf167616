"""A user's own terms: their concepts, and their vectors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from atomlink.api._arguments import (
    Column,
    Overrides,
    PathLike,
    Result,
    Table,
    is_path,
    locate,
    locate_all,
    locate_table,
    settings_of,
    table_options,
)
from atomlink.api._distribution import saying_what_to_install
from atomlink.api._linker_origin import LinkerOrigin, release_or_sample
from atomlink.commands.outputs import Outputs
from atomlink.config import Settings
from atomlink.errors import InputError
from atomlink.formats.mappings.verdict_files import says_verdicts
from atomlink.formats.table_files import TableOptions
from atomlink.formats.tabular.objects import as_text, is_instance, text_table
from atomlink.formats.tabular.term_sheets import (
    FURTHER_TERMS,
    TermSheet,
    read_term_sheet,
    roles_of,
    with_columns,
)
from atomlink.model_store import load_encoder
from atomlink.storage import Location

if TYPE_CHECKING:
    from atomlink.commands.link_index import StoredLinker
    from atomlink.matching.tasks.link.scope import Wanted

_Names = str | Sequence[str]
_Paths = PathLike | Sequence[PathLike]
Tables = Any  # a `Table`, or a list of several
_OF_EXAMPLES = "example_"


class Linker:
    """A release or some vocabularies, and any examples, ready for many calls. `load_linker` makes one."""

    def __init__(self, origin: LinkerOrigin) -> None:
        self._origin, self._settings = origin, origin.settings

    @cached_property
    def _stored(self) -> "StoredLinker":
        """Opened at the first call, so that bad arguments are refused before any long work."""
        return self._origin.open()

    def link(
        self,
        terms: Table,
        *,
        out: PathLike | None = None,
        to: _Names = (),
        under: _Names = (),
        domain: _Names = (),
        concept_class: _Names = (),
        standard: bool = False,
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
        from atomlink.matching.tasks.link.linker import LinkOptions

        options, reading = (
            LinkOptions(_wanted(to, under, domain, concept_class, standard), precision, best_guess, top),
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
            return link_frame(terms, names, self._stored, options)
        if is_path(terms) and not out:
            raise InputError(f"{terms} is taken for a file, which needs `out`. Put a single term in a list.")
        origin = locate_table(terms, alike, self._settings) if is_path(terms) else None
        outputs = files.outputs([*self._origin.inputs, *filter(None, [origin])])
        terms = terms if is_path(terms) or hasattr(terms, "__len__") else list(terms)
        given = _sheet_of(terms, reading, self._settings)
        if not origin and says_verdicts(given.table.column_names):
            origin = locate_table(given.table, alike, self._settings, "the table")
        answers, summary = link(given, origin, self._stored, options, files, outputs, self._settings)
        return summary if is_path(terms) else _beside(terms, answers)

    def lookup(
        self,
        *terms: str | Sequence[str],
        to: _Names = (),
        under: _Names = (),
        domain: _Names = (),
        concept_class: _Names = (),
        standard: bool = False,
        top: int = 5,
    ) -> Result:
        """As the function `lookup`."""
        from atomlink.matching.tasks.link.lookup import lookup

        texts = as_text(
            [text for own in terms for text in ([own] if isinstance(own, str) else own or ())]
        ).to_pylist()
        wanted = _wanted(to, under, domain, concept_class, standard)
        return {"terms": [lookup(self._stored.linker, text, wanted, top) for text in texts]}


@saying_what_to_install
def load_linker(
    *,
    vocabulary: _Paths = (),
    model_dir: PathLike | None = None,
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
    """Open a release, or the `vocabulary` files, once, to call `link` and `lookup` many times."""
    reading = table_options(column, sheet, encoding)
    chosen = settings_of(config, settings, lake, release)
    linker = _linker(vocabulary, model_dir, examples, reading, (), workers, lake, release, chosen)
    _ = linker._stored.linker
    return linker


@saying_what_to_install
def link(
    terms: Table,
    *,
    out: PathLike | None = None,
    vocabulary: _Paths = (),
    model_dir: PathLike | None = None,
    to: _Names = (),
    under: _Names = (),
    domain: _Names = (),
    concept_class: _Names = (),
    standard: bool = False,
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

    The concepts are those of the `vocabulary` files, or else of a release in the lake. `under`, `domain`,
    `concept_class` and `standard` limit the candidates, and the encoder in `model_dir` helps to find them.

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
    chosen = settings_of(config, settings, lake, release)
    linker = _linker(vocabulary, model_dir, examples, of_examples, to, workers, lake, release, chosen)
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
        under=under,
        domain=domain,
        concept_class=concept_class,
        standard=standard,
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


@saying_what_to_install
def lookup(
    *terms: str | Sequence[str],
    vocabulary: _Paths = (),
    model_dir: PathLike | None = None,
    to: _Names = (),
    under: _Names = (),
    domain: _Names = (),
    concept_class: _Names = (),
    standard: bool = False,
    top: int = 5,
    examples: Table = None,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """The likeliest concepts of each term, with their codes, names and parents."""
    chosen = settings_of(config, settings, lake, release)
    linker = _linker(vocabulary, model_dir, examples, TableOptions(), to, 1, lake, release, chosen)
    return linker.lookup(
        *terms, to=to, under=under, domain=domain, concept_class=concept_class, standard=standard, top=top
    )


@saying_what_to_install
def embed(
    terms: Table,
    *,
    model_dir: PathLike | None = None,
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
    """Each term's vector from `model_dir` or the release's encoder: as Parquet in `out`, or as a matrix."""
    from atomlink.commands import embed, link_index, train_model

    chosen = settings_of(config, settings, lake, release)
    file = locate(out, chosen) if out else None
    if file and file.name.lower().endswith((".csv", ".tsv", ".xlsx", ".txt")):
        raise InputError(f"--out: vectors are written as Parquet, so {file.name} should end in .parquet.")
    Outputs.of_options({"--out": file}, [locate(terms, chosen)] if is_path(terms) else [])
    texts = _sheet_of(terms, table_options(column, sheet, encoding), chosen).terms
    if model_dir:
        model = locate(model_dir, chosen)
    else:
        own = release_or_sample(locate(lake, chosen), release, chosen)
        model = link_index.own_encoder(own) or train_model.matcher_of(own, workers, chosen)
    encoder = load_encoder(model)
    return embed.embed(texts, encoder, file) if file else embed.vectors_of(texts, encoder)


def _linker(
    vocabulary: _Paths,
    model_dir: PathLike | None,
    examples: Table,
    reading: TableOptions,
    to: _Names,
    workers: int,
    lake: PathLike,
    name: str | None,
    settings: Settings,
) -> Linker:
    if vocabulary and name:
        raise InputError("Give --vocabulary or --release, and not both.")
    # An example's code is its answer. Roles that are given for the examples alone win.
    roles = sorted(reading.headers, key=lambda role: role.startswith(_OF_EXAMPLES))
    plain = {role.removeprefix(_OF_EXAMPLES): reading.headers[role] for role in roles}
    headers = {f"target_{role}" if role in ("code", "source") else role: own for role, own in plain.items()}
    files = _tables(examples, replace(reading, headers=headers), settings, "examples")
    vocabularies = locate_all(vocabulary or (), settings)
    model = locate(model_dir, settings) if model_dir else None
    return Linker(
        LinkerOrigin(vocabularies, locate(lake, settings), name, model, files, _listed(to), workers, settings)
    )


def _wanted(to: _Names, under: _Names, domain: _Names, concept_class: _Names, standard: bool) -> "Wanted":
    from atomlink.matching.tasks.link.scope import Wanted

    return Wanted(_listed(to), _listed(under), _listed(domain), _listed(concept_class), standard)


def _tables(given: Tables, reading: TableOptions, settings: Settings, name: str) -> list[Location]:
    """A list of paths or of tables is several. A list of rows is one."""
    if given is None:
        return []
    is_several = isinstance(given, list | tuple) and all(
        is_path(own) or hasattr(own, "columns") for own in given
    )
    return [locate_table(own, reading, settings, name) for own in (given if is_several else [given])]


def _listed(given: _Names | None) -> tuple[str, ...]:
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given or ()))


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
