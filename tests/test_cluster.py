from check_cluster import check
from releases import SAMPLE


def test_a_standalone_cluster_that_loses_an_executor_gives_the_tables_of_local_mode(spark, tmp_path, capfd):
    check(SAMPLE, tmp_path)
    printed = capfd.readouterr().out
    assert "Killed executor" in printed
    assert "pairs: the same 205,315 rows" in printed
