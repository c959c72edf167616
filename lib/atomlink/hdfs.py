"""HDFS for Arrow, through the client that delta-rs uses too. It needs neither libhdfs nor a JVM."""

from collections.abc import Mapping
from typing import Any

from hdfs_native.fsspec import HdfsFileSystem, ViewfsFileSystem
from pyarrow import fs


class _Handler(fs.FSSpecHandler):
    def move(self, source: str, target: str) -> None:
        self.fs.mv(source, target, overwrite=True)

    @staticmethod
    def _create_file_info(path: str, info: dict[str, Any]) -> fs.FileInfo:
        return fs.FSSpecHandler._create_file_info(path, info | {"mtime": info["modification_time"] / 1000})


def open_hdfs(scheme: str, host: str, options: Mapping[str, str]) -> fs.FileSystem:
    kind = HdfsFileSystem if scheme == "hdfs" else ViewfsFileSystem
    return fs.PyFileSystem(_Handler(kind(host, None, **options)))
