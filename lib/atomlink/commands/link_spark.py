"""Link a Spark DataFrame on its executors."""

import shutil
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pandas as pd
from pyspark import SparkFiles
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema
from threadpoolctl import threadpool_limits

from atomlink.commands.link_index import StoredLinker, map_linker
from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.formats.tabular.objects import as_text
from atomlink.matching.linking.linker import LinkOptions, TermLinker

_ANSWER = "_link"


def link_frame(frame: DataFrame, columns: list[str], stored: StoredLinker, options: LinkOptions) -> DataFrame:
    """Spark hands each executor the index once, and its tasks share the mapped files."""
    stored.linker.release.codes.source_numbers(options.to)  # Refuses an unknown one before any job starts.
    context, archives = frame.sparkSession.sparkContext, [_archive(own, stored) for own in stored.folders]
    for archive in archives:
        if not any(added.endswith(archive.name) for added in context.listArchives):
            context.addArchive(archive.as_uri())
    names, refusals, doubts = (
        [(archive.name, archive.stem) for archive in archives],
        stored.refusals,
        stored.doubts,
    )

    def answers(terms: pd.Series) -> pd.DataFrame:
        with threadpool_limits(1):
            linker = _linker(*(Path(SparkFiles.get(archive), folder) for archive, folder in names))
            return replace(linker, refusals=refusals, doubts=doubts).link(as_text(terms), options).to_pandas()

    link = pandas_udf(answers, from_arrow_schema(LINK_COLUMNS))  # type: ignore[call-overload]
    terms = functions.concat_ws(
        " ", *(frame["`" + own.replace("`", "``") + "`"].cast("string") for own in columns)
    )
    added = {name: functions.col(_ANSWER)[name] for name in LINK_COLUMNS.names}
    return frame.withColumn(_ANSWER, link(terms)).withColumns(added).drop(_ANSWER)


def _archive(folder: Path, stored: StoredLinker) -> Path:
    def write(draft: Path) -> None:
        shutil.make_archive(str(draft / folder.name), "tar", folder.parent, folder.name)

    return stored.cache.staged(stored.atoms, [folder.name, "archive"], write) / f"{folder.name}.tar"


@lru_cache(2)
def _linker(*folders: Path) -> TermLinker:
    return map_linker(*folders)
