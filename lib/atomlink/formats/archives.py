"""Downloads: zip files, and NLM's .nlm files in them, which are zip files too."""

import errno
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Sequence
from typing import IO

from atomlink.errors import InputError
from atomlink.formats.limits import MAX_NESTING, check_expansion
from atomlink.storage import Location

_COPIES = re.compile(r"(^|/)(prescribe|AccessoryFiles)/", re.IGNORECASE)


def unpack(archives: Sequence[Location], is_wanted: Callable[[str], bool], folder: Location) -> None:
    """Copy the wanted files into `folder`. Only a member's last name is used, so none can land outside."""
    origins: dict[str, str] = {}
    packed, unpacked = sum(archive.info().size for archive in archives), 0

    def copy_from(stream: IO[bytes], place: str, depth: int) -> None:
        nonlocal unpacked
        if depth > MAX_NESTING:
            raise InputError(f"{place} lies more than {MAX_NESTING} archives deep.")
        try:
            with zipfile.ZipFile(stream) as archive:
                for member in _chosen(archive, is_wanted):
                    name, inner = _last_name(member), f"{place}, {member.filename}"
                    unpacked += member.file_size  # zipfile reads no further than this.
                    check_expansion(packed, unpacked, place)
                    if not is_wanted(name):
                        nested = folder / f".nested-{depth}"  # The temporary folder may be too small.
                        with archive.open(member) as source, nested.create() as copy:
                            shutil.copyfileobj(source, copy, 1 << 20)
                        with nested.open() as inner_stream:
                            copy_from(inner_stream, inner, depth + 1)
                        nested.delete()
                    elif name in origins and name != "release.dat":
                        raise InputError(
                            f"{name} comes twice, in {origins[name]} and in {inner}. Give one release."
                        )
                    else:
                        origins[name] = inner
                        with archive.open(member) as source, (folder / name).create() as copy:
                            shutil.copyfileobj(source, copy, 1 << 20)
        except (zipfile.BadZipFile, EOFError, zlib.error, RuntimeError, ValueError, OSError) as error:
            # A damaged index makes zipfile seek before the start. Other system errors are not the file's.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            raise InputError(f"{place} cannot be unpacked: {error}. Is the download complete?") from None

    for archive in archives:
        with archive.open() as stream:
            copy_from(stream, str(archive), 1)


def member_names(file: Location) -> list[str]:
    """A damaged archive has none, and `unpack` says what is wrong with it."""
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            return list(map(_last_name, archive.infolist()))
    except (zipfile.BadZipFile, ValueError, OSError, RuntimeError):
        return []


def _chosen(archive: zipfile.ZipFile, is_wanted: Callable[[str], bool]) -> list[zipfile.ZipInfo]:
    """The full download also holds a zip of MetamorphoSys, so a plain zip is only a last resort."""
    members = [member for member in archive.infolist() if not _last_name(member).startswith(".")]
    # RxNorm and LOINC repeat some of their rows under the same name: as a subset, and as accessories.
    members = [m for m in members if not _COPIES.search(m.filename)] or members
    chosen = [m for m in members if is_wanted(_last_name(m)) or m.filename.lower().endswith(".nlm")]
    has_tables = any(".RRF" in member.filename.upper() for member in members)
    return chosen or [m for m in members if m.filename.lower().endswith(".zip") and not has_tables]


def _last_name(member: zipfile.ZipInfo) -> str:
    return member.filename.replace("\\", "/").rpartition("/")[2]
