"""Run the sample from a zip to a scored model in one spark-submit, with everything on S3.

The S3 server is SeaweedFS, on loopback, so `weed` must be on PATH (conda-forge: seaweedfs). Spark is a
standalone cluster, and Horovod's two workers run on its executors. MRREL is padded past the 5 GiB that
S3 can copy, as the UMLS's is. The first run fetches Hadoop's S3 connector, which is about 700 MB.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyarrow import fs

from atomlink import api
from atomlink.storage import Location
from services import (
    LOOPBACK,
    ON_EXECUTORS,
    SAMPLE,
    check_learned,
    free_port,
    result_of,
    service,
)
from standalone import standalone_cluster

BUCKET, KEY, REGION = "atomlink", "throwaway", "us-east-1"
MODEL = f"s3a://{BUCKET}/lake/sample/models/cnn-lstm"
COPY_LIMIT, SAMPLE_EDGES = 5 << 30, 6585


def check(folder: Path) -> None:
    with s3_server(folder) as endpoint, standalone_cluster(folder) as cluster:
        # Keys and region are all given, so that no library goes looking for a cloud's metadata service.
        storage = {
            "aws_endpoint_url": endpoint,
            "aws_access_key_id": KEY,
            "aws_secret_access_key": KEY,
            "aws_region": REGION,
            "aws_allow_http": "true",
        }
        hadoop = {
            "endpoint": endpoint,
            "endpoint.region": REGION,
            "access.key": KEY,
            "secret.key": KEY,
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }
        settings = ON_EXECUTORS | {f"storage.options.{name}": value for name, value in storage.items()}
        settings["workers.cache_dir"] = str(folder / "cache")
        archive = Location.of(f"s3a://{BUCKET}/sample.zip", storage)
        write_large_zip(archive)
        job = cluster.submit(
            "run",
            *(archive, "--lake", f"s3a://{BUCKET}/lake", "--workers", 2),
            *(f"--set={key}={value}" for key, value in settings.items()),
            spark_options=[
                "--packages=org.apache.hadoop:hadoop-aws:3.5.0",
                *(f"--conf=spark.hadoop.fs.s3a.{name}={value}" for name, value in hadoop.items()),
            ],
        )
        results = result_of(job)
        pairs = [("lung cancer", "cancer of lung"), ("lung cancer", "broken leg")]
        (*_, alike), (*_, unlike) = api.score(MODEL, pairs, settings=settings)
    if results["ingest"]["edges"] != SAMPLE_EDGES or alike <= unlike:
        sys.exit(
            f"Rows were lost, or the stored model does not score: {results['ingest']}, {alike}, {unlike}"
        )
    print(f"Passed: trained on executors, {check_learned(results, 2)}")


@contextmanager
def s3_server(folder: Path) -> Iterator[str]:
    if not shutil.which("weed"):
        sys.exit("Missing: weed (conda-forge: seaweedfs).")
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": KEY}], "actions": ["Admin"]}
    (users := folder / "users.json").write_text(json.dumps({"identities": [user]}))
    (data := folder / "s3").mkdir()
    ports = {
        f"{server}.port{kind}": free_port()
        for server in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        *("weed", "server", "-s3", f"-dir={data}", f"-ip={LOOPBACK}", f"-s3.config={users}"),
        *(
            "-master.telemetry=false",
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=2000",
            "-volume.max=30",
        ),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with service(command, folder / "s3.log", port=ports["s3.port"]):
        endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
        fs.S3FileSystem(
            access_key=KEY,
            secret_key=KEY,
            region=REGION,
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        ).create_dir(BUCKET)
        yield endpoint


def write_large_zip(archive: Location) -> None:
    """The true links come last, after relations that are no hierarchy. Long rows are quick to parse."""
    row = "C1|A1|AUI|RO|C2|A2|AUI|{}|{}||PAD|PAD|||N||\n"
    padding = "".join(row.format("x" * 4000, os.urandom(32).hex()) for _ in range(2000)).encode()
    with (
        archive.create() as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
    ):
        zipped.write(SAMPLE / "META/MRCONSO.RRF.gz", "META/MRCONSO.RRF.gz")
        with zipped.open("META/MRREL.RRF", "w", force_zip64=True) as relations:
            for _ in range(COPY_LIMIT // len(padding) + 1):
                relations.write(padding)
            relations.write(gzip.decompress((SAMPLE / "META/MRREL.RRF.gz").read_bytes()))


if __name__ == "__main__":
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
