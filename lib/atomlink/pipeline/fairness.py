"""Whether a model's test fold is new to it, and to every model that it went on from."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.arrays import Array
from atomlink.errors import InputError
from atomlink.lake.heritage import last_by_concept
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, FOLD_ASSIGNMENTS, PAIRS
from atomlink.training.model_folder import ModelCard
from atomlink.training.tables import Tables


def concept_folds(release: Release, atoms: Snapshot, seed: int) -> Array:
    """The fold of each CUI, inherited if it has one, in the order in which the matcher numbers them."""
    from atomlink.pairs.hashing import hashed_folds

    cuis: pa.Array = pc.unique(atoms.read(["atom_id", "cui"]).sort_by("atom_id")["cui"])
    pairs = last_by_concept(release)
    if pairs is None or "heritage" not in pairs.manifest.counts:
        return hashed_folds(cuis, seed).astype(np.int8)
    if pairs.manifest.recipe.inputs[ATOMS.name] != atoms.fingerprint:
        raise InputError(
            f"Release {release.name} inherits its folds, which are for earlier atoms. Run `atomlink pairs`."
        )
    stored = release.companion(pairs, FOLD_ASSIGNMENTS).read(["cui", "fold"])
    return stored["fold"].take(pc.index_in(cuis, stored["cui"])).to_numpy()


def digest_of(folds: Array) -> str:
    return hashlib.sha256(folds.astype(np.int8).tobytes()).hexdigest()[:16]


def may_have_seen(card: ModelCard, fold: int, release: Release, tables: Tables) -> bool:
    """Whether a model, or one that it went on from, could know the test fold `fold` of these tables."""
    if card.start_saw_test_fold or card.train.fold != fold:
        return True
    heritage = tables.pairs.manifest.counts.get("heritage")
    if card.folds:  # A matcher learns from atoms, not from the pairs table.
        made = tables.pairs.manifest.recipe.settings
        return not (
            card.tables[ATOMS.name].fingerprint == tables.atoms.fingerprint
            and made["folds_by"] == "concept"
            and card.folds == digest_of(concept_folds(release, tables.atoms, made["seed"]))
            and (heritage or not card.started_from)
        )
    line = heritage["line"] if heritage and heritage["test_fold"] == fold else []
    pairs = card.tables.get(PAIRS.name)
    return not (pairs and pairs.fingerprint in (tables.pairs.fingerprint, *line))
