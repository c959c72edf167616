"""The one way in which results are written: all or nothing, and never over an input or a person's edits."""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from atomlink.errors import InputError
from atomlink.formats.mappings.verdict_files import read_verdicts
from atomlink.formats.mappings.verdicts import Verdict
from atomlink.matching.verdicts.review import Bound, Review
from atomlink.storage import Location, replacing_together

_CHECKSUMS = ".checksums.json"
Bind = Callable[[Sequence[Verdict], list[Verdict]], list[Bound]]  # The list collects those without a row.


class Outputs:
    """Made before the work starts, so that it can tell whether anyone has saved into the files since."""

    def __init__(self, files: Mapping[Location, str], inputs: Iterable[Location]) -> None:
        """Each file comes with the option that names it."""
        taken = {_identity(file): "an input" for file in inputs}
        for file, option in files.items():
            if _identity(file) in taken:
                raise InputError(
                    f"{option}: {file} is {taken[_identity(file)]}, and is never overwritten. Name another."
                )
            if file.is_folder():
                raise InputError(f"{option}: {file} is a folder. Name a file.")
            taken[_identity(file)] = f"the file of {option}"
        self.checksums = {file: _checksum(file) for file in files}

    @classmethod
    def of_options(cls, files: Mapping[str, Location | None], inputs: Iterable[Location]) -> "Outputs":
        named = [(file, option) for option, file in files.items() if file]
        for at, (file, option) in enumerate(named):
            if earlier := next((own for other, own in named[:at] if other == file), None):
                raise InputError(
                    f"{option}: {file} is the file of {earlier}, and is never overwritten. Name another."
                )
        return cls(dict(named), inputs)

    @contextmanager
    def writing(self) -> Iterator[Callable[[Location], BinaryIO]]:
        """Yields a function that opens the next file. They take their places in that order."""
        with replacing_together(self._check_unchanged) as draft:
            yield draft

    def _check_unchanged(self) -> None:
        for file, checksum in self.checksums.items():
            if _checksum(file) != checksum:
                raise InputError(
                    f"{file} was saved by someone else during this run, so nothing was written. "
                    "Run again, and give it to --reviewed if it holds verdicts."
                )


class OutputFolder(Outputs):
    """The folder of `insert` or `align`. Its files may also be given as verdicts, which are then kept."""

    def __init__(
        self,
        folder: Location,
        names: Collection[str],
        with_verdicts: Collection[str],
        inputs: Iterable[Location],
        reviewed: Sequence[Location],
    ) -> None:
        folder.check_is_no_file("--out")
        self.folder, self._given = folder, {_identity(file) for file in reviewed}
        self._with_verdicts = [folder / name for name in with_verdicts]
        ours = {_identity(file) for file in self._with_verdicts}
        others = [file for file in reviewed if _identity(file) not in ours]
        super().__init__({folder / name: "--out" for name in (*names, _CHECKSUMS)}, [*inputs, *others])

    def stored(self, bind: Bind) -> list[Bound]:
        """The verdicts that the folder holds, and that this run would replace."""
        edited, listed, found = edited_in(self.folder), _listed(self.folder), []
        for file in self.checksums:
            # All verdicts are in the first of these files, unless someone has edited another.
            may_have_more = file == self._with_verdicts[0] or file in edited or file.name not in listed
            if _identity(file) in self._given or not file.is_file():
                continue
            verdicts = stored_verdicts(file, bind) if file in self._with_verdicts and may_have_more else []
            if file in edited and not verdicts:
                raise InputError(
                    f"{file} was edited, and this run would overwrite it. Move it, or give another --out."
                )
            found += verdicts
        return found

    def write(self, contents: Mapping[str, bytes]) -> None:
        # The old checksums stay too, so that a run killed between two files leaves none that looks edited.
        before = _listed(self.folder)
        listed = {
            name: [hashlib.sha256(content).hexdigest(), *before.get(name, [])[:1]]
            for name, content in contents.items()
        }
        with self.writing() as draft:
            draft(self.folder / _CHECKSUMS).write(json.dumps(listed).encode())
            for name, content in contents.items():
                draft(self.folder / name).write(content)


def edited_in(folder: Location) -> list[Location]:
    """The results in a folder that someone has changed since they were written."""
    files = ((folder / name, checksums) for name, checksums in _listed(folder).items())
    return [file for file, checksums in files if file.is_file() and file.checksum() not in checksums]


def stored_verdicts(file: Location, bind: Bind) -> list[Bound]:
    """Those in a file that is about to be replaced."""
    unlisted: list[Verdict] = []
    try:
        bounds = bind(read_verdicts(file), unlisted)
    except InputError as error:
        raise InputError(
            f"{file} may hold verdicts that this run would overwrite. Give another --out. {error}"
        ) from None
    if unlisted:
        raise InputError(
            f"{file} holds verdicts that this run would overwrite, on rows that this list lacks, "
            f"as at {unlisted[0].place}. Give another --out."
        )
    return bounds


def check_covered(
    review: Review, stored: Sequence[Bound], remedy: str = "Add --reviewed {}, or give another --out"
) -> None:
    if lost := review.uncovered(stored):
        file, _, line = lost.place.rpartition(", ")
        raise InputError(
            f"{file} holds verdicts that this run would overwrite, as in {line}. {remedy.format(file)}."
        )


def _listed(folder: Location) -> dict[str, list[str]]:
    try:
        listed = json.loads((folder / _CHECKSUMS).read()) if (folder / _CHECKSUMS).is_file() else {}
        return {name: [own] if isinstance(own, str) else own for name, own in listed.items()}
    except (ValueError, AttributeError):
        raise InputError(f"{folder / _CHECKSUMS} is damaged. Remove it, or give another --out.") from None


def _checksum(file: Location) -> str:
    return file.checksum() if file.is_file() else ""


def _identity(file: Location) -> object:
    """The same for every name and link of a file."""
    if not file.is_local:
        return file.uri
    return os.stat(file.uri)[1:3] if os.path.exists(file.uri) else os.path.realpath(file.uri)
