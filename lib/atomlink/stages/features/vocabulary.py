"""The release's words and their ids."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from atomlink.lake.spark.commits import Keep
from atomlink.lake.spark.numbering import numbered
from atomlink.numeric.arrays import Ragged, list_lengths, regroup

_ATOMS_PER_LOOKUP = 500_000  # Each lookup hashes the whole vocabulary, so there should be few.


def build_vocabulary(atoms: DataFrame, extra_words: Iterable[str], keep: Keep) -> DataFrame:
    """Ids follow the alphabet, so that sorting a bag's ids sorts its words."""
    words = atoms.select(F.explode("tokens").alias("word"))
    if extra := sorted(extra_words):
        words = words.union(atoms.sparkSession.range(1).select(F.explode(F.lit(extra))))
    return numbered(words.groupBy("word").count(), ["word"], "token_id", keep)


def words_by_id(vocabulary: DataFrame) -> pa.Array:
    return vocabulary.select("token_id", "word").toArrow().sort_by("token_id")["word"].combine_chunks()


def encode(atoms: DataFrame, words: pa.Array) -> DataFrame:
    shared = atoms.sparkSession.sparkContext.broadcast(words)

    def look_up(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in regroup(batches, _ATOMS_PER_LOOKUP):
            ids = pc.index_in(pc.list_flatten(table["tokens"]), shared.value).to_numpy()
            encoded = Ragged.from_lengths(ids, list_lengths(table["tokens"])).to_arrow()
            yield from table.drop_columns("tokens").append_column("words", encoded).to_batches()

    columns = atoms.select("atom_id", "source", "source_concept", "preferred", "tokens")
    schema = "atom_id int, source string, source_concept string, preferred boolean, words array<int>"
    return columns.mapInArrow(look_up, schema)
