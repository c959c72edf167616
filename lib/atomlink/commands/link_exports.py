"""The files that `link` writes for other tools."""

from collections.abc import Callable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.commands.link_index import StoredLinker
from atomlink.commands.link_options import LinkFiles
from atomlink.commands.vocabulary_files import view_of_files
from atomlink.config import IngestSettings, Settings
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.concept_map import to_concept_map
from atomlink.formats.mappings.links import as_mappings, decided_links, links_of
from atomlink.formats.mappings.omop import KEYS, source_to_concept_map, standard_concepts
from atomlink.formats.mappings.sssom import to_sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.usagi import to_usagi
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.writers import Dialect, Guard, write_table
from atomlink.formats.terminologies.downloads import ATHENA, role_of
from atomlink.lake.schemas import CODES
from atomlink.matching.tasks.link.linker import LinkOptions
from atomlink.matching.verdicts.review import Review
from atomlink.stages.ingest.inputs import files_of, find_inputs
from atomlink.storage import Location


def write_exports(
    draft: Callable[[Location], BinaryIO],
    files: LinkFiles,
    sheet: TermSheet,
    answers: pa.Table,
    review: Review,
    stored: StoredLinker,
    options: LinkOptions,
    settings: Settings,
) -> None:
    """These are made for sharing, so the answers lose their restricted names. Usagi needs OMOP's own."""
    codes, answers = stored.linker.dictionary.codes, stored.without_restricted(answers, settings)
    iris = codes.details(answers).get("iri", pa.nulls(len(answers)))
    deciding = {row: bounds[0].verdict for row, bounds in review.deciding.items()}
    links = list(links_of(sheet, answers, iris, deciding, review.verdicts()))
    decided = decided_links(links) if files.omop or files.sssom or files.conceptmap else []
    if files.sssom:
        draft(files.sssom).write(to_sssom(list(as_mappings(links, decided))))
    if files.conceptmap:
        draft(files.conceptmap).write(to_concept_map(decided))
    if not (files.omop or files.usagi):
        return
    omop = _omop_codes(files.athena, stored, settings)
    synonymous = {} if options.wanted.to else codes.all_of(pc.unique(answers["link_concept"]))
    if files.omop:
        accepted = [link for link in decided if link.status == Status.ACCEPTED]
        table = source_to_concept_map(accepted, omop, synonymous)
        write_table(draft(files.omop), files.omop, table, Dialect(guards=dict.fromkeys(KEYS, Guard.NOTHING)))
    if files.usagi:
        standard = standard_concepts(links, omop, synonymous)
        if unknown := sum(
            link.status == Status.ACCEPTED and at not in standard for at, link in enumerate(links)
        ):
            remedy = " Give --athena, which has the ids." * (omop is None)
            warn(f"--usagi: {unknown:,} accepted row(s) have no standard concept, and stay unmapped.{remedy}")
        draft(files.usagi).write(to_usagi(sheet, links, standard))


def _omop_codes(athena: Location | None, stored: StoredLinker, settings: Settings) -> pa.Table | None:
    """Those of `--athena`, or else of the catalog, if that is OMOP's."""
    if not athena:
        return stored.atoms.table(CODES) if stored.linker.dictionary.codes.is_omop else None
    files = files_of(find_inputs([athena]))
    if athena.is_folder() and (ATHENA, "CONCEPT_RELATIONSHIP") not in {role_of(own.name) for own in files}:
        raise InputError(f"--athena: {athena} needs CONCEPT.csv and CONCEPT_RELATIONSHIP.csv.")
    codes = view_of_files([athena], settings.model_copy(update={"ingest": IngestSettings()})).table(CODES)
    if codes["concept_id"].null_count == len(codes):
        raise InputError(f"--athena: {athena} is no download from Athena.")
    return codes
