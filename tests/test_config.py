import re
import tomllib
from pathlib import Path

import pytest

from atomlink import __version__
from atomlink.config import KEYS, Settings, load_settings
from atomlink.distributed import horovod_build
from atomlink.errors import InputError

ROOT = Path(__file__).parent.parent


def test_default_preset_is_the_defaults():
    assert load_settings("default") == Settings()


def test_paper_preset_follows_table_7():
    paper = load_settings("paper")
    assert (paper.train.epochs, paper.train.batch_size, paper.train.learning_rate, paper.train.loss) == (
        20,
        128,
        0.001,
        "mse",
    )
    assert (paper.features.name_words, paper.features.context_words, paper.vectors.dimensions) == (
        30,
        60,
        200,
    )
    assert (paper.pairs.ratio, paper.pairs.min_jaccard) == (6, 0.6)


def test_overrides_beat_a_file_which_beats_its_preset(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('preset = "paper"\r\n[pairs]\r\nratio = 3\r\n[train]\r\nepochs = 2\r\n', "utf-8-sig")
    settings = load_settings(file, {"train.epochs": "7"})
    assert (settings.pairs.min_jaccard, settings.pairs.ratio, settings.train.epochs) == (0.6, 3, 7)


@pytest.mark.parametrize("typed", ["MSH,NCI", "[MSH, NCI]", '["MSH", "NCI"]', ["MSH", "NCI"]])
def test_lists_as_people_type_them(typed):
    assert load_settings(overrides={"ingest.sources": typed}).ingest.sources == ["MSH", "NCI"]


def test_spark_options_keep_their_dots():
    assert load_settings(overrides={"spark.conf.spark.ui.enabled": True}).spark.conf == {
        "spark.ui.enabled": "true"
    }


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"pairs.ration": 3}, "no setting pairs.ration. Did you mean pairs.ratio?"),
        ({"min_jaccard": 0.5}, "Did you mean pairs.min_jaccard?"),
        ({"pairs.min_jaccard": "1.5"}, "pairs.min_jaccard cannot be '1.5'"),
        ({"model.context": "synonym"}, "model.context cannot be 'synonym'"),
        ({"seed": "x"}, "seed cannot be 'x'"),
    ],
)
def test_bad_settings(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_settings(overrides=overrides)


def test_a_bad_file_is_named_with_its_line(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("seed = 1\nratio 3\n")
    with pytest.raises(InputError, match=r"mine.toml.*line 2"):
        load_settings(file)


@pytest.mark.parametrize("file", sorted(ROOT.glob("conf/*.toml")), ids=lambda file: file.name)
def test_shipped_settings_load(file):
    assert isinstance(load_settings(file), Settings)


def test_the_manual_lists_exactly_the_settings():
    listed = re.findall(
        r"^\| `([a-z_.]+)` \|", (ROOT / "docs/settings.md").read_text().partition("## Keys")[2], re.M
    )
    assert listed == list(KEYS)


def test_both_ways_to_build_horovod_and_both_places_for_the_version_agree():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    variables = project["tool"]["uv"]["extra-build-variables"]["horovod"]
    assert variables == horovod_build.VARIABLES | {"MAKEFLAGS": "-j2"}
    assert set(project["dependency-groups"]["horovod"]) <= {
        horovod_build.HOROVOD,
        *horovod_build.REQUIREMENTS,
    }
    assert project["project"]["version"] == __version__
