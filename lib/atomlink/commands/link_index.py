"""A release's linker, from the node's cache. What is not there yet is made first."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.commands.cached_examples import forget_examples, learned_examples
from atomlink.commands.train_model import current_matcher_of
from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pretrained import check_installed
from atomlink.folds import VALIDATION, after_test, concept_folds
from atomlink.formats.mappings.verdicts import Verdict
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, RETIRED
from atomlink.matching.linking.code_targets import CodeTargets, History
from atomlink.matching.linking.concept_codes import source_numbers
from atomlink.matching.linking.example_model import ExampleModel
from atomlink.matching.linking.examples import Refusals, resolve
from atomlink.matching.linking.linker import TermLinker
from atomlink.matching.linking.release_index import ReleaseIndex
from atomlink.matching.linking.term_encoder import TermEncoder
from atomlink.model_store import load_encoder, read_card
from atomlink.storage import Location

_LAYOUT = "links-3"  # Changing it makes cached indexes stale.
_EXAMPLES_KEPT = 4  # of the sets of examples that the cache has learned from, the latest


@dataclass(frozen=True)
class StoredLinker:
    atoms: Snapshot
    cache: NodeCache
    folders: tuple[Path, ...]  # of the release's index, and of what any examples have taught
    examples: Sequence[Sequence[Verdict]] = ()  # as each file has them
    refusals: Refusals = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def linker(self) -> TermLinker:
        return replace(map_linker(*self.folders), refusals=self.refusals, doubts=self.doubts)

    @property
    def release(self) -> Release:
        return Release(self.atoms.location.parent)

    @cached_property
    def history(self) -> History:
        retired = self.release.companion(self.atoms, RETIRED).read(RETIRED.schema.names)
        return History(self.release.name, retired, self._once_had)

    def taught(self, files: Sequence[Sequence[Verdict]], sources: list[str], seed: int) -> "StoredLinker":
        release = self.linker.release
        targets = CodeTargets(
            [verdict for file in files for verdict in file], release.codes, self.history, sources
        )
        examples, refusals, doubts = resolve(files, targets)
        taught = replace(self, examples=files, refusals=refusals, doubts=doubts)
        if not (len(examples.terms) or refusals or doubts):
            warn("--examples holds no mapping that a person has given, so it changes nothing.")
        if not len(examples.terms):
            return taught

        def write(folder: Path) -> None:
            say(f"Learning from {examples.uses.sum():,} examples. The result is kept for the next time.")
            write_record(folder, ExampleModel.learn(examples, release, seed))

        folder = self.cache.staged(self.atoms, [self.folders[0].name, examples.fingerprint], write)
        os.utime(folder)
        for old in learned_examples(self.cache)[_EXAMPLES_KEPT:]:
            forget_examples(old)
        return replace(taught, folders=(self.folders[0], folder))

    def without_restricted(self, answers: pa.Table, settings: Settings) -> pa.Table:
        """With no name of a code whose source restricts it."""
        codes = self.linker.release.codes
        if settings.report.restricted_names or not codes.is_restricted.any():
            return answers
        restricted, free = (codes.label.filter(own) for own in (codes.is_restricted, ~codes.is_restricted))
        names = answers["link_name"]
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
        others = (own for own in Release.all_in(self.release.location.parent) if own != self.release)
        return [snapshot.read(["code"])["code"] for own in others if (snapshot := own.find(ATOMS))]


def map_linker(release: Path, examples: Path | None = None) -> TermLinker:
    return TermLinker(
        map_record(release, ReleaseIndex), map_record(examples, ExampleModel) if examples else None
    )


def encoder_of(matcher: Location, settings: Settings) -> TermEncoder:
    return TermEncoder(load_encoder(matcher), settings.model.pretrained, settings.model.pooling)


def linker_of(release: Release, wanted: list[str], workers: int, settings: Settings) -> StoredLinker:
    check_installed(settings.model)
    atoms, cache = release.snapshot(ATOMS), NodeCache.of(settings.workers)
    source_numbers(wanted, list(atoms.manifest.counts["sources"]))  # An unknown one is refused at once.
    card = read_card(matcher := current_matcher_of(release, workers, settings))

    def write(folder: Path) -> None:
        from atomlink.matching.data.release_view import ReleaseView
        from atomlink.matching.matcher_store import load_matcher

        say(f"Indexing release {release.name} for linking. The index is kept for the next time.")
        words, encoder = load_matcher(matcher).word_model, encoder_of(matcher, settings)
        is_unseen = after_test(concept_folds(release, atoms, card.seed), card.train.fold) == VALIDATION
        index = ReleaseIndex.build(
            ReleaseView.of(release, settings, workers), words, encoder, is_unseen, settings.seed
        )
        write_record(folder, index)

    options = [_LAYOUT, card.arrays, settings.model.pretrained, settings.model.pooling, str(settings.seed)]
    return StoredLinker(atoms, cache, (cache.staged(atoms, options, write),))
