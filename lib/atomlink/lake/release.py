"""A release in the lake, and pinned snapshots of its tables. Needs no JVM."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from atomlink.errors import AtomlinkError, InputError
from atomlink.lake.manifest import Manifest, TableVersion, check_format
from atomlink.lake.schemas import ATOMS, BY_NAME, FORMAT_VERSION, Table
from atomlink.storage import Location

MANIFEST_KEY = "userMetadata"
# Delta would otherwise forget versions after 30 days, and models point to them for years.
TABLE_PROPERTIES = {"delta.enableExpiredLogCleanup": "false"}
# Delta's own upkeep, which adds versions without changing rows.
_DATA_FILE = re.compile(r"part-\d+-[0-9a-f-]{36}[-.]c\d+(\.\w+)?\.parquet")  # as Spark and delta-rs name them
_UPKEEP = ("OPTIMIZE", "VACUUM", "SET TBLPROPERTIES")


@dataclass(frozen=True)
class Snapshot:
    """One version of a table. Later commits change nothing that it reads."""

    table: Table
    location: Location
    version: int
    files: tuple[Location, ...]
    manifest: Manifest
    size: int = 0  # of all its files together

    @property
    def fingerprint(self) -> str:
        return self.manifest.recipe.fingerprint

    @property
    def pin(self) -> TableVersion:
        return TableVersion(version=self.version, fingerprint=self.fingerprint)

    def missing_columns(self) -> set[str]:
        """Those that the table has gained since this version was written."""
        for file in self.files[:1]:
            with open_parquet(file) as parquet:
                return set(self.table.schema.names) - set(parquet.schema_arrow.names)
        return set()

    def batches(self, columns: Sequence[str], rows: int = 65_536) -> Iterator[pa.RecordBatch]:
        """A missing column holds nulls, as it does in Spark."""
        for file in self.files:
            with open_parquet(file) as parquet:
                for batch in parquet.iter_batches(rows, columns=list(columns), use_threads=False):
                    for field in map(self.table.schema.field, set(columns) - set(batch.schema.names)):
                        batch = batch.append_column(field, pa.nulls(len(batch), field.type))
                    yield batch.select(list(columns))

    def read(self, columns: Sequence[str]) -> pa.Table:
        schema = pa.schema(self.table.schema.field(column) for column in columns)
        return pa.Table.from_batches((batch.cast(schema) for batch in self.batches(columns)), schema)

    def column(self, name: str) -> pa.Array:
        """In the order of the atoms."""
        return self.read(["atom_id", name]).sort_by("atom_id")[name].combine_chunks()


def read_words(vocabulary: Snapshot) -> list[str]:
    """The vocabulary's words, by token id."""
    return vocabulary.read(["token_id", "word"]).sort_by("token_id")["word"].to_pylist()


@contextmanager
def open_parquet(file: Location) -> Iterator[pq.ParquetFile]:
    try:
        stream = file.open()
    except FileNotFoundError:
        raise AtomlinkError(f"{file} is gone, perhaps vacuumed. Run its stage again.") from None
    with stream:
        try:
            parquet = pq.ParquetFile(stream)
        except (pa.ArrowInvalid, OSError):
            raise AtomlinkError(f"{file} is damaged. Run its stage again.") from None
        yield parquet


@dataclass(frozen=True)
class Release:
    location: Location

    def __post_init__(self) -> None:
        # Hadoop takes these for patterns, or delta-rs for parts of a URL.
        if odd := re.search(r"[#?%*^|\\\[\]{}]", self.location.uri):
            raise InputError(
                f"Delta tables cannot have {odd[0]} in their path: {self.location}. Choose another --lake."
            )

    @classmethod
    def named(cls, lake: Location, name: str) -> "Release":
        if not re.fullmatch(r"\w[\w .+-]*", name):
            raise InputError(
                f"{name!r} cannot name a release. Pass --release with letters, digits, dots and hyphens."
            )
        return cls(lake / name)

    @classmethod
    def all_in(cls, lake: Location) -> "list[Release]":
        return [cls(own) for own in lake.children() if own.name[0] != "." and _is_table(own / ATOMS.name)]

    @classmethod
    def existing(cls, lake: Location, name: str | None) -> "Release":
        """The named release, or else the lake's only one."""
        names = [release.name for release in cls.all_in(lake)]
        if not names:
            raise InputError(
                f"The lake {lake} holds no release. Run `atomlink ingest` first, or pass --lake."
            )
        if name in names or (name is None and len(names) == 1):
            return cls(lake / (name or names[0]))
        problem = "several releases" if name is None else f"no release {name}"
        raise InputError(f"The lake {lake} holds {problem}. Choose with --release: {', '.join(names)}.")

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def is_ingested(self) -> bool:
        return _is_table(self.location / ATOMS.name)

    def find(self, table: Table, version: int | None = None) -> Snapshot | None:
        """The table as its stage last left it, or as it was at `version`."""
        location = self.location / table.name
        if not _is_table(location):
            return None
        for commit in _open(location).history():
            if commit["operation"].startswith(_UPKEEP) or version not in (None, commit["version"]):
                continue
            manifest = _manifest_in(commit.get(MANIFEST_KEY), location)
            return None if manifest is None else self._at(table, commit["version"], manifest)
        return None

    def snapshot(self, table: Table) -> Snapshot:
        if found := self.find(table):
            return found
        if _is_table(self.location / table.name):
            problem = f"{self.location / table.name} was last changed by another program"
        else:
            problem = f"Release {self.name} has no {table.name} table"
        raise InputError(f"{problem}. Run `atomlink {table.stage}`.")

    def companion(self, main: Snapshot, table: Table) -> Snapshot:
        """The version of `table` that was written with `main`, whatever has been written since."""
        return self._at(table, main.manifest.companion_versions[table.name], main.manifest)

    def written_version(self, table: Table, token: str) -> int:
        """The version of the commit that carries `token`. Another run may have committed since."""
        history = _open(self.location / table.name).history()
        return int(next(commit["version"] for commit in history if commit.get(MANIFEST_KEY) == token))

    def is_intact(self, main: Snapshot) -> bool:
        """Whether a stage's files are all still there and whole, after any VACUUM or deletion by hand."""
        try:
            companions = [self.companion(main, BY_NAME[name]) for name in main.manifest.companion_versions]
        except AtomlinkError:
            return False
        return all(
            sum(file.info().size or 0 for file in snapshot.files) == snapshot.size
            for snapshot in (main, *companions)
        )

    def write(self, table: Table, rows: pa.Table | pa.RecordBatchReader, metadata: str) -> None:
        """Replace a table without Spark."""
        write_deltalake(
            _delta_uri(self.location / table.name),
            rows,
            mode="overwrite",
            schema_mode="overwrite",
            configuration=TABLE_PROPERTIES,
            storage_options=dict(self.location.options),
            commit_properties=CommitProperties(custom_metadata={MANIFEST_KEY: metadata}),
        )

    def replaced(self, table: Table) -> list[Snapshot]:
        """A table's earlier versions that are still whole, the latest first, and each recipe once."""
        location, found = self.location / table.name, dict[str, Snapshot]()
        for commit in _open(location).history():
            if manifest := _manifest_in(commit.get(MANIFEST_KEY), location):
                found.setdefault(manifest.recipe.fingerprint, self._at(table, commit["version"], manifest))
        current = self.find(table)
        earlier = (own for own in found.values() if not current or own.fingerprint != current.fingerprint)
        return [snapshot for snapshot in earlier if self.is_intact(snapshot)]

    def restore(self, main: Snapshot) -> None:
        """Commit an earlier version of a stage's tables again, the main one last."""

        def commit(table: str, version: int, metadata: str) -> int:
            delta = _open(self.location / table)
            if delta.version() != version:
                delta.restore(
                    version, commit_properties=CommitProperties(custom_metadata={MANIFEST_KEY: metadata})
                )
            return delta.version()

        companions = main.manifest.companion_versions
        versions = {name: commit(name, version, f"restore {version}") for name, version in companions.items()}
        commit(
            main.table.name,
            main.version,
            main.manifest.model_copy(update={"companion_versions": versions}).model_dump_json(),
        )

    def unneeded_files(self, table: Table, kept_versions: Collection[int]) -> list[Location]:
        """The data files that no kept version has. Whatever else someone has put into the folder stays."""
        location = self.location / table.name
        if not _is_table(location):  # Its first commit never came.
            names = [file.name for file in location.children()] if location.is_local else []
        else:
            names = _open(location).vacuum(
                retention_hours=0,
                dry_run=True,
                full=location.is_local,  # Only there can a lock show that no stage is still writing them.
                enforce_retention_duration=False,
                keep_versions=sorted(kept_versions),
            )
        data = [name for name in names if _DATA_FILE.fullmatch(name)]
        present = {file.name for file in location.children()}
        return [location / name for own in data for name in (own, f".{own}.crc") if name in present]

    def _at(self, table: Table, version: int, manifest: Manifest) -> Snapshot:
        location = self.location / table.name
        added = pa.table(_open(location, version).get_add_actions())
        paths = added["path"].to_pylist()
        files = tuple(location / unquote(path) for path in sorted(paths))
        return Snapshot(table, location, version, files, manifest, sum(added["size_bytes"].to_pylist()))


def _is_table(location: Location) -> bool:
    log = location / "_delta_log"
    return location.is_folder() and any(re.fullmatch(r"\d+\.json", file.name) for file in log.children())


@cache
def _first_process() -> int:
    return os.getpid()


def _delta_uri(location: Location) -> str:
    if _first_process() != os.getpid():  # delta-rs would wait for threads that the fork has left behind.
        raise AtomlinkError(
            "A lake cannot be opened in a process that was forked after its parent had opened one. Hand "
            'it a linker from load_linker, or start processes with multiprocessing.get_context("spawn").'
        )
    return Path(location.uri).as_uri() if location.is_local else location.uri


def _open(location: Location, version: int | None = None) -> DeltaTable:
    try:
        return DeltaTable(_delta_uri(location), version=version, storage_options=dict(location.options))
    except DeltaError as error:
        raise AtomlinkError(f"{location} cannot be read: {str(error).splitlines()[0]}") from None


def _manifest_in(metadata: str | None, place: Location) -> Manifest | None:
    try:
        stored = json.loads(metadata or "")
    except json.JSONDecodeError:
        return None
    if not isinstance(stored, dict) or "format_version" not in stored:
        return None
    check_format(stored, FORMAT_VERSION, place)
    return Manifest.model_validate(stored)
