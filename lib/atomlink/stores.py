"""Arrow's file system for a URI. It takes delta-rs's option names, so that users give one set for both."""

import os
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from atomlink.errors import InputError

_HADOOP = ("hdfs", "viewfs")


def open_store(uri: str, options: Mapping[str, str]) -> tuple[fs.FileSystem, str]:
    """And the path in it."""
    scheme, _, rest = uri.partition("://")
    host, slash, path = rest.partition("/")
    try:
        system = _store(scheme, host, tuple(sorted(options.items())))
    except (pa.ArrowException, OSError, RuntimeError) as error:
        remedy = " Set HADOOP_CONF_DIR to the cluster's settings." * (scheme in _HADOOP)
        raise InputError(f"{uri} cannot be opened: {error}.{remedy}") from None
    return system, ("" if scheme in _HADOOP else host.partition("@")[0]) + slash + path


@cache
def _store(scheme: str, host: str, options: tuple[tuple[str, str], ...]) -> fs.FileSystem:
    def named(*prefixes: str) -> dict[str, str]:
        keys = {key: key.lower() for key, _ in options}
        for prefix in prefixes:
            keys = {key: own.removeprefix(prefix) for key, own in keys.items()}
        return {keys[key]: value for key, value in options}

    if scheme == "s3a":
        given = named("aws_")
        return fs.S3FileSystem(
            access_key=given.get("access_key_id"),
            secret_key=given.get("secret_access_key"),
            session_token=given.get("session_token"),
            region=given.get("region"),
            endpoint_override=given.get("endpoint_url", given.get("endpoint")),
        )
    if scheme in ("abfs", "abfss") and "@" in host:
        given, account = named("azure_", "storage_"), str(urlsplit(f"//{host}").hostname).partition(".")[0]
        keys = ("account_key", "sas_token", "client_id", "client_secret", "tenant_id")
        return fs.AzureFileSystem(account, **{key: given[key] for key in keys if key in given})
    if scheme in _HADOOP:
        from atomlink.hdfs import open_hdfs

        return open_hdfs(scheme, host, dict(options))
    if scheme == "gs":
        given = named("google_")
        if key_file := given.get("service_account", given.get("application_credentials")):
            os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = key_file  # Arrow has no other way to take it.
        return fs.GcsFileSystem()
    return fs.FileSystem.from_uri(f"{scheme}://{host}/")[0]
