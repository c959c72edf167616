"""Every rule about folds: which a concept is in, what each is used for, and what a model may have seen."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import FOLDS, TrainSettings
from atomlink.errors import InputError
from atomlink.lake.lineage import is_current, is_made_from
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, FOLD_ASSIGNMENTS, PAIRS
from atomlink.numeric.arrays import Array
from atomlink.numeric.hashing import text_hashes

if TYPE_CHECKING:
    from atomlink.model_store import ModelCard

TEST, VALIDATION = 0, 1  # as `after_test` numbers them


@dataclass(frozen=True)
class Folds:
    train: tuple[int, ...]
    validation: tuple[int, ...]
    test: tuple[int, ...]

    @classmethod
    def of(cls, settings: TrainSettings) -> "Folds":
        test, validation = (settings.fold,), ((settings.fold + 1) % FOLDS,) * settings.validation
        return cls(tuple(fold for fold in range(FOLDS) if fold not in test + validation), validation, test)


def fold_of(hashes: Array) -> Array:
    """Of a concept or a pair."""
    return (hashes % np.uint64(FOLDS)).astype(np.int8)


def moved_to(hashes: Array, folds: Array) -> Array:
    return hashes // FOLDS * FOLDS + folds.astype(np.uint64)


def hashed_folds(cuis: pa.Array | pa.ChunkedArray, seed: int) -> Array:
    """The fold of a concept that inherits none."""
    return fold_of(text_hashes(cuis, seed))


def after_test(folds: Any, test_fold: int) -> Any:
    """0 for the test fold, 1 for the validation fold, and so on. For arrays and Spark's columns."""
    return (folds - test_fold + FOLDS) % FOLDS


def validation_rows(labels: Array, one_in: int) -> Array:
    """Of a file's shuffled pairs: that share of each label."""
    validates = np.zeros(len(labels), bool)
    for label in (0, 1):
        validates[np.flatnonzero(labels == label)[1::one_in]] = True
    return validates


def last_by_concept(release: Release) -> Snapshot | None:
    """The latest pairs with folds by concept. An experiment may since have replaced the table."""
    latest = release.find(PAIRS)
    versions = (release.find(PAIRS, at) for at in range(latest.version, -1, -1)) if latest else ()
    return next((s for s in versions if s and s.manifest.recipe.settings["folds_by"] == "concept"), None)


@dataclass(frozen=True)
class FoldLineage:
    """The earlier release whose folds a release inherits. Manifests and JSON call it `heritage`."""

    release: Release
    pairs: Snapshot
    test_fold: int

    @classmethod
    def of(cls, release: Release, pairs: Snapshot, test_fold: int) -> "FoldLineage":
        if FOLD_ASSIGNMENTS.name not in pairs.manifest.companion_versions:
            raise InputError(
                f"--previous: the folds of {release.name} go by pair, so its model has seen every concept "
                "and no fair test is left. Run it with pairs.folds_by=concept."
            )
        inherited = pairs.manifest.counts.get("heritage")
        if inherited and inherited["test_fold"] != test_fold:
            raise InputError(
                f"--previous: this line of releases tests on fold {inherited['test_fold']}, not {test_fold}."
            )
        return cls(release, pairs, test_fold)

    @classmethod
    def recorded(cls, heir: Release) -> "FoldLineage | None":
        """What the release has inherited before. A later `pairs` must not forget it."""
        pairs = last_by_concept(heir)
        if not pairs or not (record := pairs.manifest.counts.get("heritage")):
            return None
        release = Release(heir.location.parent / record["release"])
        earlier = release.find(PAIRS, record["version"])
        # With the earlier release deleted, the heir's own table still holds all that it inherited.
        return (
            cls(release, earlier, record["test_fold"])
            if earlier
            else _Orphaned(heir, pairs, record["test_fold"])
        )

    @property
    def folds(self) -> Snapshot:
        return self.release.companion(self.pairs, FOLD_ASSIGNMENTS)

    def record(self) -> dict[str, Any]:
        """`line` lists the pairs tables, oldest first, whose models have not seen the heir's test fold."""
        line = self.pairs.manifest.counts.get("heritage", {}).get("line", [])
        place = {"release": self.release.name, "version": self.pairs.version}
        return place | {"test_fold": self.test_fold, "line": [*line, self.pairs.fingerprint]}


class _Orphaned(FoldLineage):
    def record(self) -> dict[str, Any]:
        return self.pairs.manifest.counts["heritage"]


def concept_folds(release: Release, atoms: Snapshot, seed: int) -> Array:
    """The fold of each CUI, inherited if it has one, in the order in which the matcher numbers them."""
    cuis, pairs = _cuis(atoms), last_by_concept(release)
    if pairs is None or "heritage" not in pairs.manifest.counts:
        return hashed_folds(cuis, seed)
    if not is_made_from(pairs, atoms):
        raise InputError(
            f"Release {release.name} inherits its folds, which are for earlier atoms. Run `atomlink pairs`."
        )
    return assigned_folds(release.companion(pairs, FOLD_ASSIGNMENTS), cuis)


def fold_assignments(release: Release, pairs: Snapshot) -> Snapshot | None:
    """None under folds by pair."""
    has_them = FOLD_ASSIGNMENTS.name in pairs.manifest.companion_versions
    return release.companion(pairs, FOLD_ASSIGNMENTS) if has_them else None


def assigned_folds(assignments: Snapshot, cuis: pa.Array) -> Array:
    stored = assignments.read(["cui", "fold"])
    return stored["fold"].take(pc.index_in(cuis, stored["cui"])).to_numpy()


def shares_folds(release: Release, pairs: Snapshot, seed: int) -> bool:
    """Whether these pairs are of the release's atoms, in the folds that its matcher goes by."""
    atoms, assignments = release.snapshot(ATOMS), fold_assignments(release, pairs)
    if not (assignments and is_made_from(pairs, atoms)):
        return False
    return np.array_equal(assigned_folds(assignments, _cuis(atoms)), concept_folds(release, atoms, seed))


def _cuis(atoms: Snapshot) -> pa.Array:
    return pc.unique(atoms.column("cui"))


def digest_of(folds: Array) -> str:
    return hashlib.sha256(folds.astype(np.int8).tobytes()).hexdigest()[:16]


def may_have_seen(card: "ModelCard", fold: int, release: Release, atoms: Snapshot, pairs: Snapshot) -> bool:
    """Whether a model, or one that it went on from, could know the test fold `fold` of these tables."""
    if card.start_saw_test_fold or card.train.fold != fold:
        return True
    made, inherited = pairs.manifest.recipe.settings, pairs.manifest.counts.get("heritage")
    if made["folds_by"] != "concept":
        return True
    if card.folds:  # A matcher learns from atoms, not from the pairs table.
        return not _has_folds_of(card, release, atoms, made["seed"])
    line = inherited["line"] if inherited and inherited["test_fold"] == fold else []
    pinned = card.tables.get(PAIRS.name)
    return not (pinned and pinned.fingerprint in (pairs.fingerprint, *line))


def matcher_may_have_seen(card: "ModelCard", fold: int, release: Release, seed: int) -> bool:
    """As `may_have_seen`, for a release that need have no pairs. Those that it inherits from are fair too."""
    if card.start_saw_test_fold or card.train.fold != fold or not card.folds:
        return True
    if _has_folds_of(card, release, release.snapshot(ATOMS), seed):
        return False
    lineage = FoldLineage.recorded(release)
    is_heir = lineage and lineage.release != release and lineage.test_fold == fold
    return not (lineage and is_heir) or matcher_may_have_seen(card, fold, lineage.release, seed)


def _has_folds_of(matcher: "ModelCard", release: Release, atoms: Snapshot, seed: int) -> bool:
    # Format version 1 did not record what a matcher's start had seen.
    return (
        is_current(matcher.tables[ATOMS.name], atoms)
        and matcher.folds == digest_of(concept_folds(release, atoms, seed))
        and not (matcher.started_from and matcher.format_version == 1)
    )
