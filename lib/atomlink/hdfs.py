"""HDFS for Arrow, through the client that delta-rs uses too. It needs neither libhdfs nor a JVM."""

from collections.abc import Callable, Mapping
from typing import Any

from hdfs_native.fsspec import HdfsFileSystem
from pyarrow import fs


class _Hdfs(HdfsFileSystem):
    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """It is a path already. Read as a URL, it would end at any # or ?."""
        return path or "/"


class _Viewfs(_Hdfs):
    protocol = "viewfs"


def _failing_as_files_do(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: object) -> Any:
        try:
            return method(*arguments)
        except RuntimeError as error:  # The name node's refusals, with a Java stack trace.
            raise OSError(str(error).splitlines()[0].partition("\\n")[0]) from None

    return call


class _Handler(fs.FSSpecHandler):
    get_file_info = _failing_as_files_do(fs.FSSpecHandler.get_file_info)
    get_file_info_selector = _failing_as_files_do(fs.FSSpecHandler.get_file_info_selector)
    create_dir = _failing_as_files_do(fs.FSSpecHandler.create_dir)
    open_input_file = _failing_as_files_do(fs.FSSpecHandler.open_input_file)
    open_output_stream = _failing_as_files_do(fs.FSSpecHandler.open_output_stream)

    def move(self, source: str, target: str) -> None:
        self.fs.mv(source, target, overwrite=True)

    @staticmethod
    def _create_file_info(path: str, info: dict[str, Any]) -> fs.FileInfo:
        return fs.FSSpecHandler._create_file_info(path, info | {"mtime": info["modification_time"] / 1000})


def open_hdfs(scheme: str, host: str, options: Mapping[str, str]) -> fs.FileSystem:
    return fs.PyFileSystem(_Handler((_Hdfs if scheme == "hdfs" else _Viewfs)(host, None, **options)))
