"""The files that `link` writes for other tools."""

from collections.abc import Callable
from typing import BinaryIO

import pyarrow as pa

from atomlink.commands.link_options import LinkFiles
from atomlink.console import warn
from atomlink.formats.mappings.concept_map import to_concept_map
from atomlink.formats.mappings.links import as_mappings, decided_links, links_of
from atomlink.formats.mappings.omop import source_to_concept_map, standard_concepts
from atomlink.formats.mappings.sssom import to_sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.usagi import to_usagi
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.writers import write_table
from atomlink.matching.verdicts.review import Review
from atomlink.storage import Location


def write_exports(
    draft: Callable[[Location], BinaryIO],
    files: LinkFiles,
    sheet: TermSheet,
    answers: pa.Table,
    review: Review,
) -> None:
    """These are made for sharing, so the `answers` must hold no restricted name."""
    deciding = {row: bounds[0].verdict for row, bounds in review.deciding.items()}
    links = list(links_of(sheet, answers, deciding, review.verdicts()))
    decided = decided_links(links) if files.omop or files.sssom or files.conceptmap else []
    if files.omop:
        accepted = [link for link in decided if link.status == Status.ACCEPTED]
        write_table(draft(files.omop), files.omop, source_to_concept_map(accepted, files.athena))
    if files.sssom:
        draft(files.sssom).write(to_sssom(list(as_mappings(links, decided))))
    if files.conceptmap:
        draft(files.conceptmap).write(to_concept_map(decided))
    if files.usagi:
        standard = standard_concepts(links, files.athena)
        if unknown := sum(
            link.status == Status.ACCEPTED and at not in standard for at, link in enumerate(links)
        ):
            remedy = "" if files.athena else " Give --athena, which has the ids."
            warn(f"--usagi: {unknown:,} accepted row(s) have no standard concept, and stay unmapped.{remedy}")
        draft(files.usagi).write(to_usagi(sheet, links, standard))
