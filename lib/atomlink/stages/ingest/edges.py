"""MRREL's or MRHIER's rows to each source's own hierarchy."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from atomlink.config import IngestSettings
from atomlink.formats import rrf
from atomlink.lake.spark.commits import Keep
from atomlink.stages.ingest.atoms import source_concept
from atomlink.stages.ingest.rows import first_reason

TOP = "top_of_hierarchy"
_FEW_UNITS = 500_000


def drop_reasons(table: str, is_rxnorm: bool) -> dict[str, Column]:
    if table == "MRHIER":
        return {"no_parent": F.col("PAUI") == ""}
    is_broader = F.col("REL").isin("RB", "RN") & F.col("RELA").isin(*rrf.BROADER_RELATIONS)
    is_own = (F.col("SAB") == rrf.RXNORM) & F.lit(is_rxnorm)
    return {
        "not_hierarchical": ~(F.col("REL").isin("PAR", "CHD") | is_broader),
        "suppressed": F.col("SUPPRESS").isin(*rrf.SUPPRESSED),
        # Such a row was made by the editors from the very labels that we predict, unless it is RxNorm's own.
        "between_concepts": ((F.col("AUI1") == "") | (F.col("AUI2") == "")) & ~is_own,
    }


def with_rxnorms_atoms(rows: DataFrame, mrconso: DataFrame) -> DataFrame:
    """RxNorm links concepts, each of which is the SCUI of its own atoms. One of those stands for it."""
    own = mrconso.where(F.col("SAB") == rrf.RXNORM).groupBy("CUI").agg(F.min("AUI").alias("own"))
    for cui, aui in (("CUI1", "AUI1"), ("CUI2", "AUI2")):
        filled = F.when(F.col(aui) == "", F.col("own")).otherwise(F.col(aui))
        rows = rows.join(own.withColumnRenamed("CUI", cui), cui, "left").withColumn(aui, filled).drop("own")
    return rows


def to_links(table: str, rows: DataFrame) -> DataFrame:
    """Distinct child-to-parent links between atoms, with the number of rows that state each."""
    if table == "MRHIER":
        ends = [F.col("AUI"), F.lit("AUI"), F.col("PAUI"), F.lit("AUI")]
    else:
        second_is_parent = F.col("REL").isin(*rrf.TO_THE_PARENT)
        sides = (("AUI1", "AUI2"), ("STYPE1", "STYPE2"), ("AUI2", "AUI1"), ("STYPE2", "STYPE1"))
        ends = [F.when(second_is_parent, F.col(first)).otherwise(F.col(second)) for first, second in sides]
    names = ("child_aui", "child_type", "parent_aui", "parent_type")
    named = (end.alias(name) for end, name in zip(ends, names, strict=True))
    return rows.groupBy(F.col("SAB").alias("source"), *named).agg(F.count("*").alias("rows"))


def link_ends(mrconso: DataFrame, settings: IngestSettings, keep: Keep) -> DataFrame:
    """For each AUI, the kept source concepts that it can stand for.

    Dropped atoms are included: a link may name a suppressed synonym of a concept that we keep.
    """
    atoms = mrconso.select("AUI", "SAB", "SDUI", "CODE", source_concept(settings).alias("concept"), "dropped")
    kept = atoms.where(F.col("dropped").isNull())
    kept_concepts = kept.select("concept", F.lit(True).alias("is_kept")).distinct()
    of_dropped = atoms.where(F.col("dropped").isNotNull()).join(kept_concepts, "concept", "left")
    ends = kept.withColumn("is_kept", F.lit(True)).unionByName(of_dropped)
    for unit in ("SDUI", "CODE"):
        # Only units that are wider than a source concept matter, such as MeSH's descriptors.
        is_wider = ~F.col(unit).isin("", "NOCODE") & (F.concat_ws("|", "SAB", unit) != F.col("concept"))
        members = kept.where(is_wider).groupBy("SAB", unit).agg(F.collect_set("concept").alias(f"in_{unit}"))
        members = keep(members)
        # Known to be few or none, they need no shuffle of all the atoms.
        ends = ends.join(
            F.broadcast(members) if members.count() < _FEW_UNITS else members, ["SAB", unit], "left"
        )
    own = F.when(F.col("is_kept"), F.array("concept"))
    return ends.select("AUI", F.struct("SAB", own.alias("own"), "in_SDUI", "in_CODE").alias("end"))


def resolve(links: DataFrame, ends: DataFrame) -> DataFrame:
    """Each link's `children` and `parents` as source concepts, and why it is `dropped` if it is."""
    for side in ("child", "parent"):
        links = links.hint("shuffle_hash").join(ends.toDF(f"{side}_aui", side), f"{side}_aui", "left")
    children, parents = _concepts("child"), _concepts("parent")
    reasons = {
        "unknown_atom": F.col("child").isNull() | F.col("parent").isNull(),
        "dropped_atom": children.isNull() | (parents.isNull() & (F.col("parent.SAB") != rrf.ROOT_SOURCE)),
        TOP: F.col("parent.SAB") == rrf.ROOT_SOURCE,
        "other_source": (F.col("child.SAB") != F.col("source")) | (F.col("parent.SAB") != F.col("source")),
        "self_link": F.size(F.array_union(children, parents)) == 1,
    }
    return links.select(
        F.col("child.SAB").alias("source"),
        children.alias("children"),
        parents.alias("parents"),
        "rows",
        first_reason(reasons).alias("dropped"),
    )


def to_edges(resolved: DataFrame) -> DataFrame:
    return (
        resolved.where(F.col("dropped").isNull())
        .select("source", F.explode("children").alias("child"), "parents")
        .select("source", "child", F.explode("parents").alias("parent"))
        .where(F.col("child") != F.col("parent"))
        .distinct()
    )


def to_tops(resolved: DataFrame) -> DataFrame:
    """The source concepts right under a source's root, which is not an atom of ours."""
    tops = resolved.where(F.col("dropped") == TOP)
    return tops.select("source", F.explode("children").alias("source_concept")).distinct()


def _concepts(side: str) -> Column:
    own, kind = F.col(f"{side}.own"), F.col(f"{side}_type")
    unit = F.when(kind == "SDUI", F.col(f"{side}.in_SDUI")).when(kind == "CODE", F.col(f"{side}.in_CODE"))
    return F.coalesce(F.array_union(own, unit), own, unit)
