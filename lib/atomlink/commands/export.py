"""`export`: a release as RRF."""

import time

from atomlink.errors import InputError
from atomlink.formats.rrf import is_table_file
from atomlink.lake.release import Release
from atomlink.results import Json, stage_result
from atomlink.stages.export import export_release
from atomlink.storage import Location

_MARK = ".exported"


def export(release: Release, out: Location) -> Json:
    started = time.monotonic()
    out.check_is_no_file("--out")
    folder = out if out.name.upper() == "META" else out / "META"
    earlier = [file for file in folder.children() if is_table_file(file.name)]
    if earlier and not (folder / _MARK).is_file():
        raise InputError(f"--out: {folder} holds a release that `export` did not write. Give another folder.")
    (folder / _MARK).write(b"")
    rows = export_release(release, folder)
    return {**stage_result("export", False, started), "release": release.name, "rows": rows, "path": str(out)}
