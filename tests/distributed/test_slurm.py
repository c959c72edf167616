import pytest

from atomlink import api
from atomlink.distributed.slurm import as_rank, tasks_per_node


def test_slurms_counts_are_spelt_out():
    assert tasks_per_node("4(x3),1,12(x2)") == [4, 4, 4, 1, 12, 12]


def test_without_srun_there_is_no_rank(monkeypatch):
    monkeypatch.delenv("SLURM_STEP_TASKS_PER_NODE", raising=False)
    with pytest.raises(api.InputError, match="Start it with srun"), as_rank():
        pass
