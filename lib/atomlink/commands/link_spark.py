"""Link a Spark DataFrame on its executors."""

import shutil
from pathlib import Path

import pandas as pd
from pyspark import SparkFiles
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema

from atomlink.commands.link_index import LinkerFolders, StoredLinker, link_elsewhere
from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.formats.tabular.objects import as_text
from atomlink.matching.tasks.link.linker import LinkOptions

_ANSWER = "_link"


def link_frame(frame: DataFrame, columns: list[str], stored: StoredLinker, options: LinkOptions) -> DataFrame:
    """Spark hands each executor the index once, and its tasks share the mapped files."""
    stored.linker.scope(options.wanted)  # Refuses an unknown source or limit before any job starts.
    context = frame.sparkSession.sparkContext
    archives = [folder and _archive(folder, stored) for folder in stored.folders]
    for archive in filter(None, archives):
        if not any(added.endswith(archive.name) for added in context.listArchives):
            context.addArchive(archive.as_uri())
    weights, refusals, doubts = stored.weights, stored.refusals, stored.doubts

    def answers(terms: pd.Series) -> pd.DataFrame:
        folders = LinkerFolders._make(own and Path(SparkFiles.get(own.name), own.stem) for own in archives)
        return link_elsewhere(folders, weights, refusals, doubts, options, as_text(terms)).to_pandas()

    link = pandas_udf(answers, from_arrow_schema(LINK_COLUMNS))  # type: ignore[call-overload]
    terms = functions.concat_ws(
        " ", *(frame["`" + own.replace("`", "``") + "`"].cast("string") for own in columns)
    )
    added = {name: functions.col(_ANSWER)[name] for name in LINK_COLUMNS.names}
    return frame.withColumn(_ANSWER, link(terms)).withColumns(added).drop(_ANSWER)


def _archive(folder: Path, stored: StoredLinker) -> Path:
    def write(draft: Path) -> None:
        shutil.make_archive(str(draft / folder.name), "tar", folder.parent, folder.name)

    return stored.atoms.staged([folder.name, "archive"], write) / f"{folder.name}.tar"
