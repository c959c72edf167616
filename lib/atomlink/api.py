"""atomlink's public interface: the names in `__all__`. Each command is one of these functions.

They share these arguments:

    lake: a folder or URI that holds the releases' tables.
    release: a release's name. By default the input's name, or else the lake's only release.
    config: a preset (`default`, `paper` or `fernandes`) or the path of a TOML file.
    settings: single settings on top of that, such as `{"pairs.ratio": 3}`.

They return what `--json` prints, and stages do nothing if their output is up to date. Bad input raises
`InputError`; other foreseen failures raise `AtomlinkError`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from atomlink.commands import data_stages, evaluate_model, run_release, succession, train_model, upkeep
from atomlink.config import Settings, load_settings
from atomlink.distributed.launch import check_workers
from atomlink.errors import AtomlinkError, InputError
from atomlink.formats.tabular.pair_files import read_pairs
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.model_store import read_card
from atomlink.models.registry import MATCHER, model_of
from atomlink.stages.ingest.inputs import Input, find_input
from atomlink.storage import Location

__all__ = [
    "AtomlinkError",
    "InputError",
    "align",
    "clean",
    "cluster",
    "diff",
    "doctor",
    "evaluate",
    "experiments_fernandes",
    "experiments_yip",
    "features",
    "ingest",
    "insert",
    "pairs",
    "releases",
    "report",
    "run",
    "score",
    "train",
    "vectors",
]

_Path = str | Path
_Overrides = Mapping[str, object] | None
_Result = dict[str, Any]
_SAMPLE = Path(__file__).with_name("sample")


def run(
    *inputs: _Path,
    previous: str | None = None,
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Every stage, the evaluation and the report, each under its own key.

    With no input, on the built-in sample. `previous` names an earlier release in the lake, whose folds
    and model this one goes on from.
    """
    chosen = _settings(config, settings)
    given, target = _input(inputs or (_SAMPLE,), lake, release, chosen)
    return run_release.run(
        target, given, _release(lake, previous, chosen) if previous else None, workers, chosen
    )


def ingest(
    *inputs: _Path,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Read a UMLS release, or ontologies and their SSSOM mappings, into the `atoms` and `edges` tables."""
    chosen = _settings(config, settings)
    given, target = _input(inputs, lake, release, chosen)
    return data_stages.ingest(target, given, chosen)


def pairs(
    *,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Make the `pairs` table: synonyms, negatives and folds."""
    chosen = _settings(config, settings)
    return data_stages.pairs(_release(lake, release, chosen), chosen)


def features(
    *,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Make the `features` and `vocabulary` tables: each atom's name and context as token ids."""
    chosen = _settings(config, settings)
    return data_stages.features(_release(lake, release, chosen), chosen)


def vectors(
    *,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Make the `vectors` table, from the file `vectors.path` or else from the release's own text."""
    chosen = _settings(config, settings)
    return data_stages.vectors(_release(lake, release, chosen), chosen)


def train(
    *,
    model: str | None = None,
    out: _Path | None = None,
    pairs: _Path | None = None,
    from_model: _Path | None = None,
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Train a model, or resume its training: on a release, or on a file of labelled `pairs`.

    It goes to `out`, by default LAKE/RELEASE/models/MODEL, or LAKE/models/FILE-MODEL for a file.
    `from_model` is a trained model to go on from, whose kind and shape the new one has.
    """
    overrides = {**(settings or {}), **({"model.name": model} if model else {})}
    chosen = _settings(config, overrides)
    start, folder = (_locate(path, chosen) if path else None for path in (from_model, out))
    if start:
        named = chosen.model.model_dump(include=chosen.model.model_fields_set)
        chosen = chosen.model_copy(update={"model": read_card(start).model}).changed("model", **named)
    if pairs is None:
        return run_release.train(_release(lake, release, chosen), folder, workers, chosen, start)
    if not (start or "name" in chosen.model.model_fields_set):
        chosen = chosen.changed("model", name=MATCHER)
    file = _locate(pairs, chosen)
    folder = folder or _locate(lake, chosen) / "models" / f"{file.stem}-{chosen.model.name}"
    return train_model.train_on_pairs(read_pairs(file, labelled=True), folder, workers, chosen, start)


def evaluate(
    model_dir: _Path,
    *,
    pairs: _Path | None = None,
    workers: int = 1,
    lake: _Path | None = None,
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Metrics, baselines and slices on the model's test fold, or on a file of labelled `pairs`.

    The lake is by default the one that holds the model, or else `./lake`.
    """
    chosen = _settings(config, settings)
    check_workers(workers, chosen)
    folder = _locate(model_dir, chosen)
    card = read_card(folder)
    if pairs is not None:
        return evaluate_model.evaluate_on_file(folder, _locate(pairs, chosen), workers, chosen)
    if lake is None:
        home = folder.parent.parent
        lake = home.parent.uri if (home / ATOMS.name).is_folder() else "lake"
    own = card.release if card.release and (_locate(lake, chosen) / card.release).is_folder() else None
    return evaluate_model.evaluate(folder, _release(lake, release or own, chosen), workers, chosen)["figures"]


def score(
    model_dir: _Path, pairs: _Path, *, config: _Path = "default", settings: _Overrides = None
) -> list[tuple[str, str, float]]:
    """Left name, right name and a score from 0 to 1, for each row of a file of pairs. Needs no Spark."""
    chosen = _settings(config, settings)
    return evaluate_model.score(_locate(model_dir, chosen), _locate(pairs, chosen))


def insert(
    terms: _Path,
    *,
    out: _Path,
    precision: float = 0.98,
    reviewed: _Path | Sequence[_Path] = (),
    model_dir: _Path | None = None,
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Find a CUI, or NEW, for each code of an ontology or a terms table, and write the decisions to `out`.

    `model_dir` replaces the release's matcher, or with another kind of model scores its candidates.
    """
    from atomlink.commands import insert

    chosen = _settings(config, settings)
    model = _locate(model_dir, chosen) if model_dir else None
    places = _locate(terms, chosen), _release(lake, release, chosen), _locate(out, chosen)
    return insert.insert(*places, model, precision, _locate_all(reviewed, chosen), workers, chosen)


def align(
    first: _Path,
    second: _Path,
    *,
    out: _Path,
    background: str | None = None,
    model_dir: _Path | None = None,
    reference: _Path | None = None,
    one_to_one: bool = True,
    lake: _Path = "lake",
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Write the equivalences between two ontologies to `out`. A `reference` only measures them.

    `background` names a release in the lake, or is the folder of a release's RRF files.
    """
    from atomlink.commands import align

    chosen = _settings(config, settings)
    model, answers = (_locate(path, chosen) if path else None for path in (model_dir, reference))
    known = align.find_background(background, _locate(lake, chosen), chosen) if background else None
    return align.align(
        _locate_all([first, second], chosen), _locate(out, chosen), known, model, answers, one_to_one, chosen
    )


def cluster(
    *,
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Rebuild concepts without their CUIs into the `clusters` table, and list likely `duplicates`."""
    from atomlink.commands import cluster

    chosen = _settings(config, settings)
    return cluster.cluster(_release(lake, release, chosen), workers, chosen)


def diff(
    old: str, new: str, *, lake: _Path = "lake", config: _Path = "default", settings: _Overrides = None
) -> _Result:
    """What changed between two releases in the lake."""
    chosen = _settings(config, settings)
    return succession.diff(_release(lake, old, chosen), _release(lake, new, chosen), chosen)


def report(
    *,
    model_dir: _Path | None = None,
    out: _Path | None = None,
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Write one HTML file on a release and its model, by default LAKE/RELEASE/report.html."""
    chosen = _settings(config, settings)
    model, file = (_locate(path, chosen) if path else None for path in (model_dir, out))
    return run_release.report(_release(lake, release, chosen), model, file, workers, chosen)


def releases(*, lake: _Path = "lake", config: _Path = "default", settings: _Overrides = None) -> _Result:
    """The lake's releases, tables and models, and which of them are stale."""
    return upkeep.inventory(_locate(lake, _settings(config, settings)))


def clean(
    *,
    keep: _Path | Sequence[_Path] = (),
    dry_run: bool = False,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Free the old table versions that no model needs. `keep` names models that were moved after training."""
    chosen = _settings(config, settings)
    return upkeep.clean(_locate(lake, chosen), release, _locate_all(keep, chosen), dry_run)


def experiments_yip(
    *,
    out: _Path,
    experiments: Sequence[str | int] = (1, 2, 3, 4, 5),
    ratios: Sequence[int] = (1, 3, 4, 6, 10),
    folds: Sequence[int] = (0, 1, 2, 3, 4),
    test_ratio: int | None = None,
    job: tuple[int, int] = (1, 1),
    workers: int = 1,
    lake: _Path = "lake",
    release: str | None = None,
    config: _Path = "paper",
    settings: _Overrides = None,
) -> _Result:
    """Yip's Tables 8 and 9 for an ingested release. `job=(2, 5)` does the second fifth of the grid."""
    from atomlink.experiments import yip
    from atomlink.experiments.cells import Cells

    chosen = _settings(config, settings)
    grid = yip.Grid([str(name) for name in experiments], ratios, folds, test_ratio)
    return yip.run(_release(lake, release, chosen), grid, Cells(_locate(out, chosen), *job), workers, chosen)


def experiments_fernandes(
    *pair_files: _Path,
    out: _Path,
    models: Sequence[str] = ("bigru", "r-transformer", "matcher"),
    parts: Sequence[str] = ("cross-domain", "positions", "sizes", "fine-tuning", "all-sets"),
    training_pairs: int = 1_250_000,
    job: tuple[int, int] = (1, 1),
    workers: int = 1,
    lake: _Path = "lake",
    release: str | Sequence[str] = (),
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Fernandes's Tables 2 to 4 and Figure 2. The generic training set comes from one release or several."""
    from atomlink.experiments import fernandes
    from atomlink.experiments.cells import Cells

    chosen = _settings(config, settings)
    sources = [
        _release(lake, name, chosen) for name in ([release] if isinstance(release, str) else release or [""])
    ]
    plan, cells = fernandes.Plan(models, parts, training_pairs), Cells(_locate(out, chosen), *job)
    return fernandes.run(_locate_all(pair_files, chosen), sources, plan, cells, workers, chosen)


def doctor(
    *,
    store_jars: _Path | None = None,
    install_horovod: bool = False,
    config: _Path = "default",
    settings: _Overrides = None,
) -> _Result:
    """Check Java, Delta's jars, Horovod and GPUs. If asked, first store the jars or build Horovod."""
    from atomlink.commands.doctor import examine
    from atomlink.distributed.horovod_build import install

    chosen = _settings(config, settings)
    if install_horovod:
        install()
    return examine(chosen, Path(store_jars).absolute() if store_jars else None)


def _settings(config: _Path, overrides: _Overrides) -> Settings:
    settings = load_settings(config, overrides)
    model_of(settings.model)  # Refuses an unknown name before any work starts.
    return settings


def _locate(path: _Path, settings: Settings) -> Location:
    return Location.of(path, settings.storage.options)


def _locate_all(paths: _Path | Sequence[_Path], settings: Settings) -> list[Location]:
    return [_locate(path, settings) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def _release(lake: _Path, name: str | None, settings: Settings) -> Release:
    return Release.existing(_locate(lake, settings), name or None)


def _input(
    inputs: Sequence[_Path], lake: _Path, name: str | None, settings: Settings
) -> tuple[Input, Release]:
    given = find_input(_locate_all(inputs, settings))
    return given, Release.named(_locate(lake, settings), name or given.default_name)
