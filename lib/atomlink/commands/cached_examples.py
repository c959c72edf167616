"""What the cache has learned from users' examples. Those may be clinical text, so it is not kept for long."""

import shutil
from pathlib import Path

from atomlink.datasets.node_cache import NodeCache

OUTPUT_NOTES = "outputs"  # the cache's folder of checksums of maps that hold no verdict


def learned_examples(cache: NodeCache) -> list[Path]:
    """The folder of each set of examples, the last used first."""
    folders = (
        own.parent for own in cache.folder.glob("staged/*/examples") if own.parent.suffix != ".partial"
    )
    return sorted(folders, key=lambda folder: folder.stat().st_mtime, reverse=True)


def forget_examples(folder: Path) -> None:
    """Any archive of it that was made for Spark goes too."""
    for own in (folder, *(archive.parent for archive in folder.parent.glob(f"*/{folder.name}.tar"))):
        shutil.rmtree(own, ignore_errors=True)
