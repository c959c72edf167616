"""The rule baselines, for a release's atoms and alike for a pair file's terms."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.staged_names import atom_names
from atomlink.evaluation.rules import ANY_GROUP, Rules
from atomlink.formats.tabular.pair_files import CONTEXT_COLUMNS, Term
from atomlink.lake.release import Snapshot
from atomlink.numeric.arrays import Array
from atomlink.text.names import STEMMING, Names


def rules_of_atoms(
    atoms: Snapshot, source_concept: Array, source_groups: Mapping[str, str], cache: NodeCache
) -> Rules:
    """An atom has the semantic group of its source, if any. Its concept's would give the answer away."""

    def write(folder: Path) -> None:
        sources, groups = atoms.column("source").dictionary_encode(), list(source_groups.values())
        of_source = [
            groups.index(source_groups[source]) if source in source_groups else ANY_GROUP
            for source in sources.dictionary.to_pylist()
        ]
        source = np.asarray(sources.indices)
        group = np.array(of_source, np.int16)[source]
        write_record(folder, Rules.of(atom_names(atoms, cache), source, source_concept, group))

    options = [*Rules._fields, STEMMING.name, *map("=".join, source_groups.items())]
    return map_record(cache.staged(atoms, options, write), Rules)


def rules_of_terms(terms: Sequence[Term]) -> Rules:
    """Each term stands for a source and a source concept of its own, with its synonyms."""
    synonyms = [term.context[CONTEXT_COLUMNS.index("synonyms")] for term in terms]
    names = Names.of([*(term.text for term in terms), *(name for own in synonyms for name in own)])
    rows = np.arange(len(terms))
    owners = np.append(rows, np.repeat(rows, list(map(len, synonyms))))
    return Rules.of(names, owners, owners, np.full(len(names), ANY_GROUP))
