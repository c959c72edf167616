"""atomlink's public interface: the names in `__all__`. Each command is one of these functions.

They share these arguments:

    lake: a folder or URI that holds the releases' tables.
    release: a release's name. By default the input's name, or else the lake's only release.
    config: a preset (`default`, `paper` or `fernandes`), a TOML file, or `release` for those that built it.
    settings: single settings on top of that, such as `{"pairs.ratio": 3}`.
    column, sheet, encoding: where and how a table is read, such as `column={"term": "Diagnosis"}`.

Wherever they read a table, they also take a list or a pandas or Arrow table.

They return what `--json` prints, and stages do nothing if their output is up to date. Bad input raises
`InputError`; other foreseen failures raise `AtomlinkError`.
"""

from atomlink.api._encoder import Encoder, load_encoder
from atomlink.api._experiments import experiments_fernandes, experiments_yip
from atomlink.api._linking import Linker, embed, link, load_linker, lookup
from atomlink.api._stages import (
    apply,
    clean,
    diff,
    doctor,
    evaluate,
    export,
    features,
    ingest,
    pairs,
    releases,
    report,
    restore,
    run,
    train,
    vectors,
)
from atomlink.api._tasks import align, cluster, insert, score
from atomlink.errors import AtomlinkError, InputError

__all__ = [
    "AtomlinkError",
    "Encoder",
    "InputError",
    "Linker",
    "align",
    "apply",
    "clean",
    "cluster",
    "diff",
    "doctor",
    "embed",
    "evaluate",
    "experiments_fernandes",
    "experiments_yip",
    "export",
    "features",
    "ingest",
    "insert",
    "link",
    "load_encoder",
    "load_linker",
    "lookup",
    "pairs",
    "releases",
    "report",
    "restore",
    "run",
    "score",
    "train",
    "vectors",
]
