import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from atomlink import api
from atomlink.commands.vocabulary_files import view_of_files
from atomlink.config import SparkSettings, load_settings
from atomlink.storage import Location
from releases import SAMPLE, invented_diseases, spelt, write_release

# These start first, so that neither process ends long after the other.
SLOWEST = ("test_cluster.py", "test_notebooks.py")

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# Workers unpickle the jobs that tests define.
os.environ["PYTHONPATH"] = str(Path(__file__).parent)
# Test JVMs are short-lived, so the optimising compiler would only take cores from them.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session")
def spark():
    from atomlink.lake.spark.session import open_spark  # The light distribution runs some tests too.

    return open_spark(SparkSettings(master="local[2]", driver_memory="2g"))


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """Settings for a model that trains in seconds."""
    return {
        "vectors.dimensions": 16,
        "model.context": "synonyms,hierarchy,group",
        "model.subword_rows": 2048,
        "model.dimensions": 16,
        "pairs.ratio": 3,
        "train.epochs": 2,
        "train.batch_size": 64,
        "workers.threads": 1,
        "workers.cache_dir": tmp_path_factory.mktemp("cache"),
    }


@pytest.fixture(scope="session")
def small_release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("input") / "small", *invented_diseases())


@pytest.fixture(scope="session")
def small_run(spark, small_release, quick, tmp_path_factory):
    lake = tmp_path_factory.mktemp("a lake (é)")
    results = api.run(small_release, lake=lake, settings=quick)
    api.vectors(lake=lake, settings=quick)
    return lake, results


@pytest.fixture(scope="session")
def lake(small_run):
    """Every table of the synthetic release `small`, and a cnn-lstm. Tests must leave it as it is."""
    return small_run[0]


@pytest.fixture
def own_lake(lake, tmp_path):
    return shutil.copytree(lake, tmp_path / "lake")


@pytest.fixture(scope="session")
def model_dir(lake):
    return lake / "small" / "models" / "cnn-lstm"


@pytest.fixture(scope="session")
def word_model_dir(lake, quick, tmp_path_factory):
    """A cnn-lstm with a vector for each word."""
    folder = tmp_path_factory.mktemp("words")
    api.train(lake=lake, out=folder, settings=quick | {"model.subwords": False, "train.epochs": 1})
    return folder


@pytest.fixture(scope="session")
def matcher_lake(spark, quick, tmp_path_factory):
    """The release `small` in words without digits, its pairs, and a matcher."""
    folder, (atoms, links) = tmp_path_factory.mktemp("matcher"), invented_diseases()
    api.ingest(write_release(folder / "small", list(map(spelt, atoms)), links), lake=folder / "lake")
    api.pairs(lake=folder / "lake", settings=quick)
    api.train(model="matcher", lake=folder / "lake", settings=quick | {"train.epochs": 5})
    return folder / "lake"


@pytest.fixture(scope="session")
def sample(spark, tmp_path_factory):
    """A lake with the built-in sample, and its matcher's folder."""
    lake = tmp_path_factory.mktemp("sample")
    api.ingest(SAMPLE, lake=lake)
    settings = {"workers.cache_dir": lake / "cache", "train.epochs": 1, "matcher.max_queries": 4000}
    return lake, api.train(model="matcher", lake=lake, settings=settings)["path"]


@pytest.fixture(scope="session")
def in_cache(tmp_path_factory):
    """The argument that keeps indexes out of the user's own cache."""
    return {"settings": {"workers.cache_dir": tmp_path_factory.mktemp("indexes")}}


@pytest.fixture(scope="session")
def on_sample(in_cache):
    """The arguments that link against the built-in sample's files."""
    return {"vocabulary": SAMPLE, **in_cache}


@pytest.fixture(scope="session")
def sample_atoms(in_cache):
    return (
        view_of_files([Location.of(SAMPLE)], load_settings("default", in_cache["settings"]))
        .snapshot.read(["text", "cui", "source", "code"])
        .to_pylist()
    )


@pytest.fixture(scope="session")
def linker(on_sample):
    return api.load_linker(**on_sample)


def pytest_make_parametrize_id(val, argname):
    """Both processes must give a test the same id, and packed files hold the time of their making."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 60) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two processes share the tests. Those that use one costly fixture stay in one of them."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)
    for item in items:
        costly = (
            name for name in ("lake", "matcher_lake", "sample", "on_sample") if name in item.fixturenames
        )
        item.add_marker(pytest.mark.xdist_group(next(costly, item.module.__name__)))
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
