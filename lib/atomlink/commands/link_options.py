"""The files that a run of `link` reads and writes beside its terms."""

from collections.abc import Sequence
from dataclasses import dataclass

from atomlink.commands.outputs import Outputs
from atomlink.errors import InputError
from atomlink.formats.tabular.writers import format_of
from atomlink.formats.terminologies.downloads import main_file
from atomlink.storage import Location


@dataclass(frozen=True)
class LinkFiles:
    """Named as their options are."""

    out: Location | None = None
    sssom: Location | None = None
    omop: Location | None = None
    usagi: Location | None = None
    conceptmap: Location | None = None
    page: Location | None = None
    athena: Location | None = None
    reviewed: Sequence[Location] = ()
    previous: Location | None = None
    reference: Location | None = None

    @property
    def has_exports(self) -> bool:
        return any((self.sssom, self.omop, self.usagi, self.conceptmap))

    def outputs(self, inputs: Sequence[Location]) -> Outputs:
        """Refuses at once what could not be written."""
        for option, file in (("--out", self.out), ("--omop", self.omop)):
            if file:
                format_of(file, option)
        if self.athena and not (
            (self.omop or self.usagi) and (main_file(self.athena) or self.athena.is_file())
        ):
            raise InputError(
                "--athena names an Athena download, as its zip or as the folder that has CONCEPT.csv and "
                "CONCEPT_RELATIONSHIP.csv. It goes with --omop or --usagi."
            )
        read = [*inputs, *self.reviewed, *filter(None, (self.previous, self.reference))]
        # Only an Athena download's own tables are inputs, so that results may be written beside them.
        read += (
            [self.athena, *(own for own in self.athena.children() if own.stem.isupper())]
            if self.athena
            else []
        )
        written = ("out", "sssom", "omop", "usagi", "conceptmap", "page")
        return Outputs.of_options({f"--{name}": getattr(self, name) for name in written}, read)
