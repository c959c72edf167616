"""The two papers' experiments."""

from collections.abc import Sequence

from atomlink.api._arguments import Overrides, PathLike, Result, locate, locate_all, release_in, settings_of
from atomlink.api._distribution import saying_what_to_install


@saying_what_to_install
def experiments_yip(
    *,
    out: PathLike,
    experiments: Sequence[str | int] = (1, 2, 3, 4, 5),
    ratios: Sequence[int] = (1, 3, 4, 6, 10),
    folds: Sequence[int] = (0, 1, 2, 3, 4),
    test_ratio: int | None = None,
    job: tuple[int, int] = (1, 1),
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | None = None,
    config: PathLike = "paper",
    settings: Overrides = None,
) -> Result:
    """Yip's Tables 8 and 9 for an ingested release. `job=(2, 5)` does the second fifth of the grid."""
    from atomlink.experiments import yip
    from atomlink.experiments.cells import Cells

    chosen = settings_of(config, settings, lake, release)
    grid = yip.Grid([str(name) for name in experiments], ratios, folds, test_ratio)
    return yip.run(release_in(lake, release, chosen), grid, Cells(locate(out, chosen), *job), workers, chosen)


@saying_what_to_install
def experiments_fernandes(
    *pair_files: PathLike,
    out: PathLike,
    models: Sequence[str] = ("bigru", "r-transformer", "matcher"),
    parts: Sequence[str] = ("cross-domain", "positions", "sizes", "fine-tuning", "all-sets"),
    training_pairs: int = 1_250_000,
    fine_tune_on: Sequence[str] = (),
    job: tuple[int, int] = (1, 1),
    workers: int = 1,
    lake: PathLike = "lake",
    release: str | Sequence[str] = (),
    config: PathLike = "default",
    settings: Overrides = None,
) -> Result:
    """Fernandes's Tables 2 to 4 and Figure 2. The generic training set comes from one release or several.

    `fine_tune_on` names the files, without their endings, that Table 4 covers. By default it covers all.
    """
    from atomlink.experiments import fernandes
    from atomlink.experiments.cells import Cells

    chosen = settings_of(config, settings)
    sources = [
        release_in(lake, name, chosen)
        for name in ([release] if isinstance(release, str) else release or [""])
    ]
    plan = fernandes.Plan(models, parts, training_pairs, fine_tune_on)
    cells = Cells(locate(out, chosen), *job)
    return fernandes.run(locate_all(pair_files, chosen), sources, plan, cells, workers, chosen)
