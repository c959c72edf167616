"""A release's linker, from the node's cache. What is not there yet is made first."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from atomlink.commands.train_model import current_matcher_of
from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pretrained import check_installed
from atomlink.folds import VALIDATION, after_test, concept_folds
from atomlink.formats.mappings.examples import Example
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS
from atomlink.matching.linking.concept_codes import source_numbers
from atomlink.matching.linking.example_model import ExampleModel
from atomlink.matching.linking.examples import Refusals, resolve
from atomlink.matching.linking.linker import TermLinker
from atomlink.matching.linking.release_index import ReleaseIndex
from atomlink.matching.linking.term_encoder import TermEncoder
from atomlink.model_store import load_model, read_card
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.storage import Location

_LAYOUT = "links-3"  # Changing it makes cached indexes stale.


@dataclass(frozen=True)
class StoredLinker:
    atoms: Snapshot
    cache: NodeCache
    folders: tuple[Path, ...]  # of the release's index, and of what any examples have taught
    refusals: Refusals = field(default_factory=dict)

    @cached_property
    def linker(self) -> TermLinker:
        return replace(map_linker(*self.folders), refusals=self.refusals)

    def taught(self, given: list[Example], sources: list[str], seed: int) -> "StoredLinker":
        release = self.linker.release
        examples, refusals = resolve(given, release.codes, sources)
        if not (len(examples.terms) or refusals):
            warn("--examples holds no accepted mapping, so it changes nothing.")
        if not len(examples.terms):
            return replace(self, refusals=refusals)

        def write(folder: Path) -> None:
            say(f"Learning from {examples.uses.sum():,} examples. The result is kept for the next time.")
            write_record(folder, ExampleModel.learn(examples, release, seed))

        folder = self.cache.staged(self.atoms, [self.folders[0].name, examples.fingerprint], write)
        return replace(self, folders=(self.folders[0], folder), refusals=refusals)


def map_linker(release: Path, examples: Path | None = None) -> TermLinker:
    return TermLinker(
        map_record(release, ReleaseIndex), map_record(examples, ExampleModel) if examples else None
    )


def encoder_of(matcher: Location, settings: Settings) -> TermEncoder:
    subwords = SubwordEncoder.of(load_model(matcher).weights)
    return TermEncoder(subwords, settings.model.pretrained, settings.model.pooling)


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
