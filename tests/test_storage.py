import pytest
from pyarrow import fs

from atomlink import api
from atomlink.storage import Location
from releases import atom, rows, write_release


def test_a_path_with_a_scheme_is_never_taken_for_a_local_one():
    assert Location.of("hdfs:/data/lake").uri == "hdfs:///data/lake"
    with pytest.raises(api.InputError, match="only Spark can read dbfs"):
        Location.of("dbfs:/lake")


def test_options_reach_arrow_for_azure():
    place = Location.of("abfss://box@acct.dfs.core.windows.net/lake", {"azure_storage_account_key": "a2V5"})
    assert place.resolve() == (fs.AzureFileSystem("acct", account_key="a2V5"), "box/lake")


def test_a_local_lake_stays_local_whatever_sparks_default_file_system(spark, tmp_path):
    spark.conf.set("fs.defaultFS", "nowhere://cluster")
    try:
        api.ingest(write_release(tmp_path / "r", [atom("A1", "C1", "gout")]), lake=tmp_path / "lake")
    finally:
        spark.conf.unset("fs.defaultFS")
    assert [row["text"] for row in rows(tmp_path / "lake", "r", "atoms")] == ["gout"]
