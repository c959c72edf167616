"""`link` and `embed`: a user's terms in, and their concepts or vectors out."""

import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from atomlink.commands.link_index import StoredLinker
from atomlink.config import Settings
from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.limits import check_name
from atomlink.formats.mappings.links import STATUSES, as_mapping, distinct_links
from atomlink.formats.mappings.omop import source_to_concept_map
from atomlink.formats.mappings.sssom import to_sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.writers import check_fits, format_of, write_table
from atomlink.machine import usable_cores
from atomlink.matching.linking.linker import LinkOptions
from atomlink.matching.linking.term_encoder import TermEncoder
from atomlink.numeric.arrays import Array, unit
from atomlink.results import Json, stage_result
from atomlink.storage import Location, replacing_together
from atomlink.text.free_text import UNTAGGED
from atomlink.text.names import Names

_VECTORS_AT_ONCE = 20_000


@dataclass(frozen=True)
class LinkFiles:
    """Named as their options are."""

    out: Location | None
    sssom: Location | None
    omop: Location | None
    athena: Location | None
    page: Location | None

    def check(self, inputs: list[Location]) -> None:
        for option, file in (("--out", self.out), ("--omop", self.omop)):
            if file:
                format_of(file, option)
        if self.athena and not (self.omop and self.athena.is_folder()):
            raise InputError("--athena names the folder of an Athena download, and goes with --omop.")
        check_apart(
            {"--out": self.out, "--sssom": self.sssom, "--omop": self.omop, "--page": self.page}, inputs
        )


def check_apart(outputs: Mapping[str, Location | None], inputs: list[Location]) -> None:
    taken = {_identity(file): "an input" for file in inputs}
    for option, file in outputs.items():
        if file and _identity(file) in taken:
            raise InputError(
                f"{option}: {file} is {taken[_identity(file)]}, and is never overwritten. Name another."
            )
        if file:
            taken[_identity(file)] = f"the file of {option}"


def link(
    sheet: TermSheet,
    stored: Callable[[], StoredLinker],
    options: LinkOptions,
    files: LinkFiles,
    settings: Settings,
) -> tuple[pa.Table, Json]:
    """The answers, and their summary."""
    started = time.monotonic()
    if files.out:
        check_fits(files.out, sheet.table)
    answers = stored().linker.link(sheet.terms, options, usable_cores())
    links = list(distinct_links(sheet, answers)) if files.sssom or files.omop else []
    if to_review := sum(own.status == Status.REVIEW for own in links):
        say(f"The exports leave out the {to_review:,} term(s) that are still to review.")
    counted = Counter(
        {own["values"]: own["counts"] for own in pc.value_counts(answers["link_status"]).to_pylist()}
    )
    summary = {
        "release": stored().atoms.location.parent.name,
        "rows": len(answers),
        "precision": options.precision,
        **{status.value: counted[status] for status in STATUSES},
    }
    with replacing_together() as draft:
        if files.omop:
            accepted = [own for own in links if own.status == Status.ACCEPTED]
            write_table(draft(files.omop), files.omop, source_to_concept_map(accepted, files.athena))
        if files.sssom:
            draft(files.sssom).write(
                to_sssom([as_mapping(own) for own in links if own.status != Status.REVIEW])
            )
        if files.page:
            from atomlink.commands.link_page import link_page

            draft(files.page).write(link_page(sheet.terms, answers, stored(), options, summary, settings))
        if files.out:
            sheet.write_with(answers, draft(files.out), files.out)
    return answers, {**stage_result("link", False, started), **summary, "path": str(files.out)}


def vectors_of(terms: pa.Array, encoder: TermEncoder) -> Array:
    """At unit length, or all zero for a term without a word."""
    for row in np.flatnonzero(pc.greater(pc.utf8_length(terms), 1000)).tolist():
        check_name(terms[row].as_py(), f"Term {row + 1}")
    names = Names.of(terms, UNTAGGED)
    return (unit(encoder.floats(names)) * (names.keys != 0)[:, None]).astype(np.float32)


def embed(terms: pa.Array, encoder: TermEncoder, out: Location) -> Json:
    started, width = time.monotonic(), vectors_of(pa.array(["width"]), encoder).shape[1]
    schema = pa.schema({"term": pa.string(), "vector": pa.list_(pa.float32(), width)})
    with out.replacing() as stream, pq.ParquetWriter(stream, schema) as writer:
        for start in range(0, len(terms), _VECTORS_AT_ONCE):
            own = terms[start : start + _VECTORS_AT_ONCE]
            vectors = pa.FixedSizeListArray.from_arrays(vectors_of(own, encoder).ravel(), width)
            writer.write(pa.table([own, vectors], schema=schema))
    return {
        **stage_result("embed", False, started),
        "rows": len(terms),
        "dimensions": width,
        "path": str(out),
    }


def _identity(file: Location) -> object:
    """The same for every name and link of a file."""
    if not file.is_local:
        return file.uri
    return os.stat(file.uri)[1:3] if os.path.exists(file.uri) else os.path.realpath(file.uri)
