from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from releases import read_tsv


@pytest.mark.slow
def test_the_notebooks_run_on_the_sample(tmp_path):
    paths = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
    for path in paths:
        NotebookClient(
            nbformat.read(path, 4), timeout=900, resources={"metadata": {"path": tmp_path}}
        ).execute()
    assert len(paths) == 4
    decisions = {
        row["code"]: row["concept_name"].lower() for row in read_tsv(tmp_path / "inserted" / "decisions.tsv")
    }
    assert (decisions["1"], decisions["5"]) == ("kidney failure", "")
    assert [row["link_code"] for row in read_tsv(tmp_path / "taught.tsv")] == ["D003550", "D003920"]
