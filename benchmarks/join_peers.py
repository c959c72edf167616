"""Other ways to count all cross-concept pairs of atoms at a Jaccard threshold.

Each joins distinct token sets, as anyone would after a first look at the data, and then weighs a
pair of sets by its atoms.
"""

from collections import Counter, defaultdict
from fractions import Fraction

from pyspark.ml.feature import CountVectorizer, MinHashLSH
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from SetSimilaritySearch import all_pairs

from atomlink.lake.release import Snapshot
from atomlink.lake.spark.commits import read


def plain_self_join(spark: SparkSession, atoms: Snapshot, threshold: Fraction) -> int:
    """Every pair of sets that share a token, with the shared tokens counted by a group-by."""
    sets = _distinct_sets(read(spark, atoms))
    postings = sets.select("id", F.size("tokens").alias("size"), F.explode("tokens").alias("token"))
    shared = (
        postings.alias("a")
        .join(postings.alias("b"), (F.col("a.token") == F.col("b.token")) & (F.col("a.id") < F.col("b.id")))
        .groupBy(
            F.col("a.id").alias("left"),
            F.col("b.id").alias("right"),
            (F.col("a.size") + F.col("b.size")).alias("sizes"),
        )
        .count()
    )
    p, q = threshold.as_integer_ratio()
    return _atom_pairs(shared.where(F.col("count") * (p + q) >= F.col("sizes") * p), sets)


def prefix_filter_sql(spark: SparkSession, atoms: Snapshot, threshold: Fraction) -> int:
    """PPJoin in Spark SQL alone: integer tokens rarest first, a shorter indexing prefix, length and
    position filters, unshared tokens left out, and verification inside the join, without `distinct`."""
    p, q = threshold.as_integer_ratio()
    sets = _distinct_sets(read(spark, atoms))
    exploded = sets.select("id", F.size("tokens").alias("size"), F.explode("tokens").alias("token"))
    # A rank is a token's count above a unique number, which orders tokens without a global sort.
    counts = (
        exploded.groupBy("token")
        .count()
        .where("count > 1")
        .withColumn("serial", F.monotonically_increasing_id())
    )
    ranks = counts.select(
        "token", (F.shiftleft(F.least("count", F.lit(2**20)), 42) + F.col("serial")).alias("rank")
    ).cache()
    ranked = (
        exploded.join(F.broadcast(ranks), "token")
        .groupBy("id", "size")
        .agg(F.sort_array(F.collect_list("rank")).alias("ranks"))
        .cache()
    )

    def prefix(least_shared: str) -> DataFrame:
        tokens = F.expr(f"slice(ranks, 1, greatest(0, size(ranks) - cast({least_shared} as int) + 1))")
        entries = ranked.select("*", F.posexplode(tokens).alias("at", "token"))
        return entries.withColumn("rest", F.size("ranks") - F.col("at"))

    smaller = prefix(f"(2 * {p} * size + {p + q - 1}) div {p + q}").alias("a")
    larger = prefix(f"({p} * size + {q - 1}) div {q}").alias("b")
    candidates = smaller.hint("shuffle_hash").join(
        larger,
        F.expr(
            f"""a.token = b.token
            and (a.size < b.size or (a.size = b.size and a.id < b.id))
            and least(a.rest, b.rest) * {p + q} >= (a.size + b.size) * {p}"""
        ),
    )
    shared = F.array_intersect("a.ranks", "b.ranks")
    verified = candidates.where(
        (F.size(shared) * (p + q) >= (F.col("a.size") + F.col("b.size")) * p)
        & (F.get(shared, 0) == F.col("a.token"))
    )
    return _atom_pairs(verified.select(F.col("a.id").alias("left"), F.col("b.id").alias("right")), sets)


def minhash_lsh(spark: SparkSession, atoms: Snapshot, threshold: Fraction, tables: int) -> int:
    """Approximate: it finds no false pair, but misses some."""
    sets = _distinct_sets(read(spark, atoms))
    vectorizer = CountVectorizer(inputCol="tokens", outputCol="vector", binary=True, vocabSize=1 << 24)
    vectors = vectorizer.fit(sets).transform(sets).select("id", "vector")
    model = MinHashLSH(inputCol="vector", outputCol="hashes", numHashTables=tables, seed=0).fit(vectors)
    hashed = model.transform(vectors).cache()
    near = model.approxSimilarityJoin(hashed, hashed, float(1 - threshold) + 1e-9)
    pairs = near.select(F.col("datasetA.id").alias("left"), F.col("datasetB.id").alias("right"))
    return _atom_pairs(pairs.where(F.col("left") < F.col("right")), sets)


def set_similarity_search(atoms: Snapshot, threshold: Fraction) -> int:
    """The All-Pairs algorithm in pure Python, on one core."""
    concepts: dict[frozenset[str], Counter[str]] = defaultdict(Counter)
    for batch in atoms.batches(["cui", "tokens"]):
        for cui, tokens in zip(*batch.to_pydict().values(), strict=True):
            if tokens:
                concepts[frozenset(tokens)][cui] += 1
    members = list(concepts.values())
    within = sum(of.total() ** 2 - sum(n * n for n in of.values()) for of in members) // 2
    # Just under the threshold, or its floating-point prefix lengths would lose pairs right at it.
    found = all_pairs([list(tokens) for tokens in concepts], "jaccard", float(threshold) - 1e-9)
    return within + sum(
        members[a].total() * members[b].total() - sum(n * members[b][cui] for cui, n in members[a].items())
        for a, b, _ in found
    )


def _distinct_sets(atoms: DataFrame) -> DataFrame:
    sets = atoms.where(F.size("tokens") > 0).groupBy(F.sort_array(F.array_distinct("tokens")).alias("tokens"))
    return sets.agg(F.min("atom_id").alias("id"), F.collect_list("cui").alias("cuis")).cache()


def _atom_pairs(set_pairs: DataFrame, sets: DataFrame) -> int:
    def differing(left: str, right: str) -> str:
        same = f"aggregate({left}, 0L, (n, cui) -> n + size(filter({right}, other -> other = cui)))"
        return f"cast(size({left}) as long) * size({right}) - if(arrays_overlap({left}, {right}), {same}, 0)"

    members = sets.select("id", "cuis")
    joined = set_pairs.join(members.toDF("left", "left_cuis"), "left").join(
        members.toDF("right", "right_cuis"), "right"
    )
    between = joined.select(F.expr(differing("left_cuis", "right_cuis")).alias("pairs"))
    within = members.where(F.size("cuis") > 1).select(F.expr(f"({differing('cuis', 'cuis')}) div 2"))
    return between.union(within).agg(F.sum("pairs")).collect()[0][0]
