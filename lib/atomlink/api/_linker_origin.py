"""Where a linker's concepts, encoder and examples come from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from atomlink.api._arguments import SAMPLE
from atomlink.config import Settings
from atomlink.console import say
from atomlink.formats.mappings.verdict_files import read_verdicts
from atomlink.lake.release import Release
from atomlink.report.terminal.summaries import describe_stage
from atomlink.stages.ingest.inputs import files_of, find_input, find_inputs
from atomlink.storage import Location

if TYPE_CHECKING:
    from atomlink.commands.link_index import StoredLinker


class LinkerOrigin(NamedTuple):
    vocabularies: Sequence[Location]  # Without any, the release in the lake answers.
    lake: Location
    release: str | None
    model: Location | None
    examples: Sequence[Location]
    to: Sequence[str]  # the sources that settle an example's code, if several have it
    workers: int
    settings: Settings

    @property
    def inputs(self) -> list[Location]:
        """The files that no output may replace."""
        return [*self.examples, *(files_of(find_inputs(self.vocabularies)) if self.vocabularies else ())]

    def open(self) -> "StoredLinker":
        from atomlink.commands.link_index import linker_of, own_encoder
        from atomlink.commands.vocabulary_files import view_of_files
        from atomlink.matching.catalog.release_view import ReleaseView

        examples, settings = list(map(read_verdicts, self.examples)), self.settings
        if self.vocabularies:
            linker = linker_of(view_of_files(self.vocabularies, settings), None, self.model, settings)
        else:
            release = release_or_sample(self.lake, self.release, settings)
            atoms = ReleaseView.of(release, settings, self.workers)
            linker = linker_of(atoms, self.lake, self.model or own_encoder(release), settings)
        return linker.taught(examples, self.to, settings.seed) if examples else linker


def release_or_sample(lake: Location, name: str | None, settings: Settings) -> Release:
    """The built-in sample is ingested when it is first asked for."""
    if name == SAMPLE.name and not (release := Release.named(lake, name)).is_ingested:
        from atomlink.commands import data_stages

        with release.location.locked("sample", waits=True):  # Another `link` may be at it already.
            say(describe_stage(data_stages.ingest(release, find_input([Location.of(SAMPLE)]), settings)))
    return Release.existing(lake, name or None)
