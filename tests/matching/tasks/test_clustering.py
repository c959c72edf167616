import shutil
from collections import Counter

import numpy as np

from atomlink import api
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.tasks.clustering import _admitted
from releases import invented_diseases, rows, spelt, write_release


def test_clusters_beat_the_baselines_without_cuis_and_show_a_duplicate(matcher_lake, quick, tmp_path):
    atoms, links = invented_diseases()
    split = [row.replace("O7|", "Twin|", 1) if "|Bo7|" in row else row for row in map(spelt, atoms)]
    lake = shutil.copytree(matcher_lake, tmp_path / "lake")
    api.ingest(write_release(tmp_path / "small", split, links), lake=lake)
    summary = api.cluster(lake=lake, settings=quick)
    for measure in ("pairwise_f1", "b_cubed_f1"):
        assert summary[measure] > max(baseline[measure] for baseline in summary["baselines"].values())
    clusters = rows(lake, "small", "clusters")
    assert sorted(row["atom_id"] for row in clusters) == list(range(len(atoms)))
    assert {row["status"] for row in clusters} >= {None, "review"}
    assert all(bool(row["status"]) == bool(row["reason"]) for row in clusters)
    assert len(Counter(row["cluster"] for row in clusters)) == summary["clusters"]
    assert {"O7", "Twin"} in [
        {row["left_cui"], row["right_cui"]} for row in rows(lake, "small", "duplicates")
    ]
    assert api.cluster(lake=lake, settings=quick)["skipped"]


def test_a_cluster_takes_one_doubtful_code_of_a_source_and_stops_at_its_size():
    clusters = np.array([0, 0, *[NONE] * 4])
    concept, probability = np.array([NONE, NONE, 0, 0, 0, 0]), np.array([1, 1, 0.6, 0.99, 0.98, 0.97])
    assert _admitted(concept, probability, clusters, 50).tolist() == [3, 4, 5]
    assert _admitted(concept, probability, clusters, 4).tolist() == [3, 4]
