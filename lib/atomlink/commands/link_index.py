"""The linker of a release or of vocabulary files, from the node's cache. What is not there is made first."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from atomlink.commands.cached_examples import forget_examples, learned_examples
from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.name_index import read_index
from atomlink.datasets.parallel import in_processes
from atomlink.formats.mappings.verdicts import Verdict
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, RETIRED
from atomlink.machine import usable_cores
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.index.index import Index
from atomlink.matching.index.staged import SEARCH, staged_vectors, staged_words
from atomlink.matching.index.vectors import NameVectors
from atomlink.matching.ranker import Ranker, general_trees
from atomlink.matching.tasks.link.code_targets import CodeTargets, History
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.matching.tasks.link.examples import Refusals, resolve
from atomlink.matching.tasks.link.lessons import Lessons
from atomlink.matching.tasks.link.linker import LinkOptions, TermLinker
from atomlink.model_store import find_card, home_of, load_encoder, read_card
from atomlink.models.registry import ENCODER, MATCHER
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.quantised import Quantised
from atomlink.storage import Location

_PARTS_PER_PROCESS = 3  # Fewer would not repay its start.
_EXAMPLES_KEPT = 4  # of the sets of examples that the cache has learned from, the latest


class LinkerFolders(NamedTuple):
    """All of a linker, as folders that any process can map."""

    words: Path
    dictionary: Path
    vectors: Path | None = None
    encoder: Path | None = None
    lessons: Path | None = None

    def mapped(self) -> tuple[Dictionary, Index]:
        return map_record(self.dictionary, Dictionary), map_record(self.words, Index)

    def linker(self, weights: str) -> TermLinker:
        (dictionary, index), ranker = self.mapped(), Ranker(general_trees(weights))
        if self.vectors and self.encoder:
            encoder = SubwordEncoder.of(map_record(self.encoder, dict), 0)
            index = replace(index, vectors=_vectors_in(self.vectors, encoder))
        lessons = map_record(self.lessons, Lessons) if self.lessons else None
        return TermLinker(dictionary, index, ranker, lessons)


@dataclass(frozen=True)
class StoredLinker:
    atoms: ReleaseView
    lake: Location | None  # that holds the release
    folders: LinkerFolders
    weights: str
    examples: Sequence[Sequence[Verdict]] = ()  # as each file has them
    refusals: Refusals = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process maps the folders for itself."""
        own = self.lake, self.folders, self.weights, self.examples, self.refusals, self.doubts
        return StoredLinker, (replace(self.atoms), *own)

    @cached_property
    def linker(self) -> TermLinker:
        return replace(self.folders.linker(self.weights), refusals=self.refusals, doubts=self.doubts)

    def link_parts(self, parts: list[pa.Array], options: LinkOptions) -> Iterable[pa.Table]:
        """Comparing names is Python's own work, so many terms are shared out among processes."""
        if (processes := min(usable_cores(), len(parts) // _PARTS_PER_PROCESS)) < 2:
            return (self.linker.link_part(part, options) for part in parts)
        link = partial(link_elsewhere, self.folders, self.weights, self.refusals, self.doubts, options)
        return in_processes(link, parts, processes)

    @cached_property
    def history(self) -> History:
        return History(self.atoms.name, self.atoms.table(RETIRED), self._once_had)

    def taught(self, files: Sequence[Sequence[Verdict]], sources: Sequence[str], seed: int) -> "StoredLinker":
        linker, verdicts = self.linker, [verdict for file in files for verdict in file]
        examples, refusals, doubts = resolve(
            files, CodeTargets(verdicts, linker.dictionary.codes, self.history, sources)
        )
        taught = replace(self, examples=files, refusals=refusals, doubts=doubts)
        if not (len(examples.terms) or refusals or doubts):
            warn("--examples holds no mapping that a person has given, so it changes nothing.")
        if not len(examples.terms):
            return taught

        def write(folder: Path) -> None:
            say(f"Learning from {examples.uses.sum():,} examples. The result is kept for the next time.")
            write_record(
                folder, Lessons.learn(examples, linker.dictionary, linker.index, linker.ranker, seed)
            )

        made_of = [*(own.name for own in self.folders if own), linker.ranker.general.checksum, str(seed)]
        folder = self.atoms.staged([*made_of, examples.fingerprint], write)
        os.utime(folder)
        for old in learned_examples(self.atoms.cache)[_EXAMPLES_KEPT:]:
            forget_examples(old)
        return replace(taught, folders=self.folders._replace(lessons=folder))

    def without_restricted(self, answers: pa.Table, settings: Settings) -> pa.Table:
        """With no name of a code whose source restricts it."""
        codes = self.linker.dictionary.codes
        if settings.report.restricted_names or not codes.is_restricted.any():
            return answers
        names = answers["link_name"]
        rows = np.flatnonzero(pc.is_in(codes.label, pc.unique(names).drop_null()))
        restricted, free = (codes.label.take(rows[codes.is_restricted[rows] == own]) for own in (True, False))
        is_hidden = pc.and_not(pc.is_in(names, restricted), pc.is_in(names, free))
        return answers.set_column(1, "link_name", pc.if_else(is_hidden, None, names))

    def _once_had(self, code: str) -> bool:
        """Whether another release of the lake has the code, which is then retired and not mistyped."""
        return any(
            pc.index(codes, own).as_py() >= 0
            for codes in self._other_codes
            for own in (code, code.partition(":")[2] or code)
        )

    @cached_property
    def _other_codes(self) -> list[pa.ChunkedArray]:
        others = (
            own for own in (Release.all_in(self.lake) if self.lake else ()) if own.name != self.atoms.name
        )
        return [snapshot.read(["code"])["code"] for own in others if (snapshot := own.find(ATOMS))]


def link_elsewhere(
    folders: LinkerFolders,
    weights: str,
    refusals: Refusals,
    doubts: Mapping[str, str],
    options: LinkOptions,
    terms: pa.Array,
) -> pa.Table:
    """In one of several processes, each of which maps the folders once."""
    linker = replace(_linker(folders, weights), refusals=refusals, doubts=doubts)
    with threadpool_limits(1):
        return linker.link(terms, options)


@lru_cache(1)
def _linker(folders: LinkerFolders, weights: str) -> TermLinker:
    return folders.linker(weights)


def linker_of(
    atoms: ReleaseView, lake: Location | None, model: Location | None, settings: Settings
) -> StoredLinker:
    """The encoder of the `model` finds and weighs names too."""

    def write(folder: Path) -> None:
        say(f"Indexing {atoms.name} for linking. The index is kept for the next time.")
        write_record(folder, Dictionary.of(replace(atoms).untagged))

    # Each gets a copy of the view, so that the one's arrays are freed before the other's are made.
    dictionary = atoms.staged(["dictionary"], write)
    stored = StoredLinker(
        atoms, lake, LinkerFolders(staged_words(replace(atoms)), dictionary), settings.matcher.weights
    )
    return _with_encoder(stored, model) if model else stored


def own_encoder(release: Release) -> Location | None:
    """The folder of the release's default model, or else of its matcher, if that has a subword encoder."""
    for name in (ENCODER, MATCHER):
        card = find_card(home := home_of(release, name))
        if card and card.format_version > 1 and card.kind.reads in ("subwords", "concepts"):
            return home
    return None


def _with_encoder(stored: StoredLinker, model: Location) -> StoredLinker:
    card = read_card(model)
    folder = stored.atoms.staged(
        [card.fingerprint, card.arrays],
        lambda draft: write_record(draft, load_encoder(model).halved().arrays()),
    )
    vectors = staged_vectors(replace(stored.atoms), SubwordEncoder.of(map_record(folder, dict), 0))
    return replace(stored, folders=stored.folders._replace(vectors=vectors, encoder=folder))


def _vectors_in(folder: Path, encoder: SubwordEncoder) -> NameVectors:
    return NameVectors(encoder, read_index(folder / SEARCH), map_record(folder / "stored", Quantised))
