"""The guards on writing results."""

import os

import pytest

from atomlink.commands.outputs import Outputs
from atomlink.errors import InputError
from atomlink.storage import Location


def outputs_of(*files, inputs=()):
    return Outputs({Location.of(file): "--out" for file in files}, map(Location.of, inputs))


@pytest.mark.parametrize("alias", [os.link, os.symlink])
def test_an_input_is_refused_under_any_name(tmp_path, alias):
    (tmp_path / "in").write_text("mine")
    alias(tmp_path / "in", tmp_path / "out")
    with pytest.raises(InputError, match="is an input"):
        outputs_of(tmp_path / "out", inputs=[tmp_path / "in"])


def test_what_is_saved_during_a_run_stops_all_its_files(tmp_path):
    files = tmp_path / "first", tmp_path / "second"
    outputs = outputs_of(*files)
    files[1].write_text("a verdict")

    def write():
        with outputs.writing() as draft:
            for file in files:
                draft(Location.of(file)).write(b"results")

    with pytest.raises(InputError, match="second was saved by someone else"):
        write()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("second", "a verdict")]


def test_the_draft_of_a_killed_run_is_cleared(tmp_path):
    (tmp_path / f"map.tsv.{'0' * 32}.partial").write_text("half")
    with outputs_of(tmp_path / "map.tsv").writing() as draft:
        draft(Location.of(tmp_path / "map.tsv")).write(b"whole")
    assert [file.name for file in tmp_path.iterdir()] == ["map.tsv"]
