"""MRCONSO's rows to atoms."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from atomlink.config import IngestSettings, TokenizerName
from atomlink.lake.spark.commits import Keep
from atomlink.lake.spark.numbering import numbered
from atomlink.text.tokens import TOKENIZERS

COLUMNS = ("CUI", "LAT", "AUI", "SCUI", "SDUI", "SAB", "TTY", "CODE", "STR", "SRL", "SUPPRESS")


def drop_reasons(settings: IngestSettings) -> dict[str, Column]:
    def outside(column: str, allowed: list[str]) -> Column:
        return ~F.col(column).isin(allowed) if allowed else F.lit(False)

    return {
        "language": outside("LAT", settings.languages),
        "suppressed": outside("SUPPRESS", settings.suppress),
        "excluded_source": F.col("SAB").isin(settings.exclude_sources),
        "unlisted_source": outside("SAB", settings.sources),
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


def to_atoms(rows: DataFrame, settings: IngestSettings, keep: Keep) -> DataFrame:
    """Atoms are numbered by source concept, never by CUI: the label must not show in an id."""
    atoms = rows.select(
        F.col("AUI").alias("aui"),
        F.col("CUI").alias("cui"),
        F.col("SAB").alias("source"),
        F.col("CODE").alias("code"),
        source_concept(settings).alias("source_concept"),
        F.col("TTY").alias("term_type"),
        F.col("TTY").isin(settings.preferred_term_types).alias("preferred"),
        F.col("SRL").try_cast("int").alias("restriction_level"),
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
