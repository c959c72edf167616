"""MRCONSO's rows to atoms."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from atomlink.config import IngestSettings, TokenizerName
from atomlink.lake.spark.commits import Keep
from atomlink.lake.spark.numbering import numbered
from atomlink.stages.ingest.inputs import ReleaseFiles
from atomlink.stages.ingest.tables import atom_filters
from atomlink.text.tokens import TOKENIZERS


def drop_reasons(settings: IngestSettings) -> dict[str, Column]:
    filters = atom_filters(settings).items()
    return {
        reason: F.col(column).isin(values) != is_allowed for reason, (column, values, is_allowed) in filters
    }


def source_concept(settings: IngestSettings) -> Column:
    """The source's own concept. Codes mean nothing across sources, and NOCODE is no code at all.

    An entry term leads to its code, and need not mean it. So it stands alone, unless a finer SCUI places it.
    """
    is_entry = F.col("TTY").isin(settings.entry_term_types) & F.col("SCUI").isin(F.lit(""), F.col("CODE"))
    identifier = (
        F.when(is_entry, F.col("AUI"))
        .when(F.col("SCUI") != "", F.col("SCUI"))
        .when(~F.col("CODE").isin("", "NOCODE"), F.col("CODE"))
        .otherwise(F.col("AUI"))
    )
    return F.concat_ws("|", "SAB", identifier)


def to_atoms(rows: DataFrame, files: ReleaseFiles, settings: IngestSettings, keep: Keep) -> DataFrame:
    """Atoms are numbered by source concept, never by CUI: the label must not show in an id."""
    of_source = [F.when(F.col("SAB") == source, level) for source, level in files.restriction_levels.items()]
    atoms = rows.select(
        F.col("AUI").alias("aui"),
        F.col("CUI").alias("cui"),
        F.col("SAB").alias("source"),
        F.col("CODE").alias("code"),
        source_concept(settings).alias("source_concept"),
        F.col("TTY").alias("term_type"),
        F.col("TTY").isin(files.preferred_term_types(settings)).alias("preferred"),
        F.coalesce(F.expr("try_cast(SRL AS int)"), *of_source).alias("restriction_level"),
        F.col("STR").alias("text"),
    )
    return numbered(atoms, ["source_concept", "aui"], "atom_id", keep)


def with_tokens(atoms: DataFrame, tokenizer: TokenizerName) -> DataFrame:
    """Tokenize in Python, so that tables and scoring share one implementation."""

    def tokenize(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        split = TOKENIZERS[tokenizer]
        for batch in batches:
            tokens = pa.array([split(text) for text in batch["text"].to_pylist()], pa.list_(pa.string()))
            yield batch.append_column("tokens", tokens)

    return atoms.mapInArrow(
        tokenize, StructType([*atoms.schema, StructField("tokens", ArrayType(StringType()))])
    )
