"""One release against the one before it: what changed, and how the old models fare on the new."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.commands import data_stages
from atomlink.config import Settings
from atomlink.console import warn
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.lineage import remembered
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES, RETIRED
from atomlink.model_store import read_card
from atomlink.results import Diff, Json
from atomlink.storage import Location

_PRECISION = 0.98


def diff(old: Release, new: Release, settings: Settings) -> Json:
    before, after = old.snapshot(ATOMS), new.snapshot(ATOMS)

    def compute() -> Diff:
        from atomlink.stages.diff import differences

        with data_stages.spark("diff", settings) as spark:
            return differences(spark, before, after, new.companion(after, RETIRED))

    recipe = Recipe(stage="diff", inputs={"old": before.fingerprint, "new": after.fingerprint}, settings={})
    result = remembered(new.location / "results" / f"diff-{old.name}.json", recipe, Diff, compute)
    for note in result["notes"]:
        warn(note)
    return {"old": old.name, "new": new.name, **result}


def insertion_test(old: Release, new: Release, matcher: Location, settings: Settings) -> Json:
    """Insert the atoms that are new in `new` with the old matcher, and see what the editors did."""
    inputs = {
        "old": old.snapshot(ATOMS).fingerprint,
        "new": new.snapshot(ATOMS).fingerprint,
        "matcher": read_card(matcher).arrays,
    }
    chosen = {"candidates": settings.matcher.candidates, "groups": settings.features.source_groups}
    file = new.location / "results" / f"insertion-{old.name}.json"
    recipe = Recipe(stage="insertion", inputs=inputs, settings=chosen)
    return remembered(file, recipe, dict, lambda: _insert_new_atoms(old, new, matcher, settings))


def _insert_new_atoms(old: Release, new: Release, matcher: Location, settings: Settings) -> Json:
    from atomlink.matching import rules
    from atomlink.matching.catalog.catalog import NONE
    from atomlink.matching.catalog.release_view import ReleaseView
    from atomlink.matching.catalog.semantic_groups import semantic_groups
    from atomlink.matching.matcher_store import load_matcher
    from atomlink.matching.tasks import insertion
    from atomlink.matching.verdicts.review import Review

    atoms, after = ReleaseView.of(old, settings), new.snapshot(ATOMS)
    later = after.read(["aui", "cui", "source_concept", "preferred", "text"])
    earlier = pc.index_in(later["aui"], atoms.column("aui"))
    added = later.filter(earlier.is_null())
    entries, cuis = _entries(added, new.companion(after, EDGES).read(["child", "parent"]))
    # Atoms of a known source concept follow it by rule, and would only flatter every method.
    known = pc.is_in(
        pa.array([f"{e.source}|{e.code}" for e in entries], pa.string()), atoms.source_concept.dictionary
    )
    is_new = ~known.to_numpy(zero_copy_only=False)
    counts = {"atoms": len(added), "known_codes": int((~is_new).sum()), "new_codes": int(is_new.sum())}
    if not is_new.any():
        return counts
    # After a merge or a split, several old CUIs may be right.
    stayed = (
        later.append_column("old", atoms.cui.indices.take(earlier))
        .filter(pc.field("cui").isin(cuis))
        .drop_null()
    )
    right: dict[str, set[int]] = defaultdict(set)
    for cui, concept in zip(stayed["cui"].to_pylist(), stayed["old"].to_pylist(), strict=True):
        right[cui].add(concept)
    same_cui = pc.index_in(pa.array(cuis), atoms.cui.dictionary).fill_null(NONE).to_pylist()
    result = insertion.insert(entries, atoms, load_matcher(matcher), settings, _PRECISION, Review())
    ours, theirs = semantic_groups(entries, atoms, settings)
    groups = [np.append(ours, np.full(result.queries.size, NONE))[result.queries.concept_of], theirs]
    methods = {
        "matcher": result.concept,
        "always_new": np.full(len(entries), NONE),
        "exact_match": rules.insert_by_equal_names(result.queries, result.targets),
        "rules": rules.insert_by_rules(result.queries, result.targets, groups),
    }
    truth = [right[cui] or {same} for cui, same in zip(cuis, same_cui, strict=True)]
    correct = {name: np.array(list(map(set.__contains__, truth, own))) for name, own in methods.items()}
    accepted = is_new & (np.array(result.status) == Status.ACCEPTED)
    return counts | {
        "accuracy": {name: float(rows[is_new].mean()) for name, rows in correct.items()},
        "precision": _PRECISION,
        "accepted_share": float(accepted.sum() / is_new.sum()),
        "accepted_accuracy": float(correct["matcher"][accepted].mean()) if accepted.any() else None,
    }


def _entries(added: pa.Table, edges: pa.Table) -> tuple[list[SourceConcept], list[str]]:
    """The new atoms by source concept, and the CUI that each has been given."""
    entries: dict[str, SourceConcept] = {}
    cuis: dict[str, str] = {}
    for atom in added.sort_by(
        [("source_concept", "ascending"), ("preferred", "descending"), ("aui", "ascending")]
    ).to_pylist():
        source, _, code = atom["source_concept"].partition("|")
        entries.setdefault(atom["source_concept"], SourceConcept(source, code, "", "", [])).names.append(
            atom["text"]
        )
        cuis.setdefault(atom["source_concept"], atom["cui"])
    for edge in (
        edges.filter(pc.is_in(edges["child"], pa.array(entries, pa.string()))).sort_by("parent").to_pylist()
    ):
        entries[edge["child"]].parents.append(edge["parent"].partition("|")[2])
    return list(entries.values()), list(cuis.values())
