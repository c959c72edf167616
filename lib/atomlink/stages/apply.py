"""A new release: an earlier one, and the codes that an insertion has decided."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from atomlink.config import TokenizerName
from atomlink.errors import InputError
from atomlink.formats.mappings.insertions import InsertedCode
from atomlink.formats.mappings.verdicts import NEW
from atomlink.lake.manifest import ADDED_SOURCES, Manifest, Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, BY_NAME, EDGES, REJECTS, Table
from atomlink.lake.spark.commits import commit, read, scratch
from atomlink.lake.spark.numbering import numbered
from atomlink.lake.spark.session import size_shuffles
from atomlink.stages.ingest.build_atoms import count_atoms
from atomlink.stages.ingest.ontologies import local_aui
from atomlink.text.tokens import TOKENIZERS


def apply_codes(
    spark: SparkSession,
    old: Release,
    atoms: Snapshot,
    codes: Sequence[InsertedCode],
    new: Release,
    recipe: Recipe,
) -> Manifest:
    size_shuffles(spark, atoms.manifest.counts["atoms"])
    stored = read(spark, atoms).drop("atom_id")
    frames: dict[Table, DataFrame | None] = {
        BY_NAME[name]: read(spark, old.companion(atoms, BY_NAME[name]))
        for name in atoms.manifest.companion_versions
    }
    given = spark.createDataFrame(_atoms(codes, recipe.settings["tokenizer"]))
    known = given.join(stored.select("source", "code", F.col("cui").alias("has")), ["source", "code"])
    if (
        clash := known.groupBy("source", "code", "cui")
        .agg(F.collect_set("has").alias("has"))
        .where("not array_contains(has, cui)")
        .head()
    ):
        raise InputError(
            f"Release {old.name} has the code {clash['code']} of {clash['source']} in {min(clash['has'])}, "
            "and the decision differs. "
            "If this is another vocabulary, give it a source column of its own, and insert it again."
        )
    with scratch() as keep:
        # A code that the release has gains only the names that it lacks.
        for keys in (["source_concept", "text"], ["source", "code", "text"]):
            given = given.join(stored, keys, "left_anti")
        every_atom = numbered(stored.unionByName(given), ["source_concept", "aui"], "atom_id", keep)
        edges = read(spark, old.companion(atoms, EDGES))
        if links := _edges(codes):
            added = spark.createDataFrame(links)
            for end in ("child", "parent"):
                added = added.join(every_atom.select(F.col("source_concept").alias(end)), end, "left_semi")
            edges = edges.unionByName(added).distinct()
        frames |= {EDGES: (edges := keep(edges)), REJECTS: None, ATOMS: every_atom}
        before = atoms.manifest.counts
        new_sources = sorted({own.entry.source for own in codes} - set(before["sources"]))
        counts = count_atoms(every_atom, edges) | {
            "rows": {},
            ADDED_SOURCES: [*before.get(ADDED_SOURCES, ()), *new_sources],
        }
        return commit(new, frames, Manifest(recipe=recipe, counts=counts))


def _atoms(codes: Sequence[InsertedCode], tokenizer: TokenizerName) -> pa.Table:
    founders: dict[str, str] = {}
    for own in sorted(codes, key=lambda own: (own.entry.source, own.entry.code)):
        founders.setdefault(own.new_concept, f"{own.entry.source}\0{own.entry.code}\0{own.entry.names[0]}")
    rows = [
        {
            "aui": local_aui(own.entry, name),
            "cui": _local_cui(founders[own.new_concept]) if own.concept == NEW else own.concept,
            "source": own.entry.source,
            "code": own.entry.code,
            "source_concept": f"{own.entry.source}|{own.entry.code}",
            "term_type": "SY" if at else "PT",
            "preferred": not at,
            "restriction_level": 0,
            "text": name,
            "tokens": TOKENIZERS[tokenizer](name),
        }
        for own in codes
        for at, name in enumerate(own.entry.names)
    ]
    return pa.Table.from_pylist(rows, ATOMS.schema).drop_columns("atom_id")


def _local_cui(founder: str) -> str:
    """NLM's have only digits after the C. A code and its name found the same one in every release."""
    return "CX" + hashlib.sha256(founder.encode()).hexdigest()[:16]


def _edges(codes: Sequence[InsertedCode]) -> pa.Table:
    """A parent that the vocabulary lacks may be a code that the release has."""
    code_of = {(own.entry.source, own.entry.curie): own.entry.code for own in codes}
    rows = [
        {"source": own.source, "child": f"{own.source}|{own.code}", "parent": f"{own.source}|{parent}"}
        for own in (code.entry for code in codes)
        for parent in (code_of.get((own.source, given), given) for given in own.parents)
        if parent != own.code
    ]
    return pa.Table.from_pylist(rows, EDGES.schema)
