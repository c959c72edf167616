"""An evaluation's examples, with the names and context that a reader needs to judge them."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import Settings
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, EDGES, RESTRICTED
from atomlink.results import Evaluation, Json

_NAMES_OF_CONTEXT = 4


def described_examples(release: Release, evaluation: Evaluation, settings: Settings, limit: int = 12) -> Json:
    """Each pair of concepts comes once."""
    atoms = release.find(ATOMS, evaluation["atoms_version"])
    assert atoms
    ids = [
        row[side]
        for rows in evaluation["examples"].values()
        for row in rows
        for side in ("left_id", "right_id")
    ]
    chosen = {row["atom_id"]: row for row in _where(atoms, "atom_id", ids)}
    parents = defaultdict(list)
    for edge in _where(
        release.companion(atoms, EDGES), "child", [row["source_concept"] for row in chosen.values()]
    ):
        parents[edge["child"]].append(edge["parent"])
    units = [row["source_concept"] for row in chosen.values()] + [
        up for ups in parents.values() for up in ups
    ]

    def shown(atom: Json) -> str:
        return (
            atom["text"] if settings.report.restricted_names or not atom["restriction_level"] else RESTRICTED
        )

    names = defaultdict(list)
    for atom in sorted(
        _where(atoms, "source_concept", units), key=lambda row: (not row["preferred"], row["atom_id"])
    ):
        names[atom["source_concept"]].append(shown(atom))

    def side(atom: Json) -> Json:
        others = [name for name in dict.fromkeys(names[atom["source_concept"]]) if name != shown(atom)]
        return {key: atom[key] for key in ("source", "cui")} | {
            "name": shown(atom),
            "synonyms": others[:_NAMES_OF_CONTEXT],
            "parents": [names[up][0] for up in sorted(parents[atom["source_concept"]])[:_NAMES_OF_CONTEXT]],
        }

    examples = {}
    for outcome, rows in evaluation["examples"].items():
        once: dict[frozenset[str], Json] = {}
        for row in rows:
            left, right = chosen[row["left_id"]], chosen[row["right_id"]]
            once.setdefault(
                frozenset((left["cui"], right["cui"])),
                {"left": side(left), "right": side(right), "score": row["score"]},
            )
        examples[outcome] = list(once.values())[:limit]
    return examples


def _where(snapshot: Snapshot, column: str, values: list[object]) -> list[Json]:
    columns = [name for name in snapshot.table.schema.names if name != "tokens"]
    wanted = pa.array(values, snapshot.table.schema.field(column).type)
    return [
        row
        for batch in snapshot.batches(columns)
        for row in batch.filter(pc.is_in(batch[column], wanted)).to_pylist()
    ]
