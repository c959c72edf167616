"""Run the sample from ingest to a scored model in one spark-submit, with everything on S3.

The S3 server is moto, on loopback. Spark is a standalone cluster, and Horovod's two workers run on
its executors. The first run fetches Hadoop's S3 connector, which is about 700 MB.
"""

import os
import sys
import tempfile
from pathlib import Path

import boto3

from atomlink import api
from standalone import LOOPBACK, ROOT, free_port, result_of, service, standalone_cluster

BUCKET, KEY = "atomlink", "throwaway"
MODEL = f"s3a://{BUCKET}/lake/sample/models/lstm"


def check(folder: Path) -> None:
    port = free_port()
    endpoint = f"http://{LOOPBACK}:{port}"
    # Keys and region are all given, so that no library goes looking for a cloud's metadata service.
    storage = {
        "endpoint_url": endpoint,
        "access_key_id": KEY,
        "secret_access_key": KEY,
        "region": "us-east-1",
        "allow_http": "true",
    }
    hadoop = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "access.key": KEY,
        "secret.key": KEY,
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    settings = {f"storage.options.aws_{name}": value for name, value in storage.items()} | {
        "model.name": "lstm",
        "train.epochs": "1",
        "workers.launcher": "spark",
        "workers.interfaces": "lo",
        "workers.cache_dir": str(folder / "cache"),
    }
    with (
        service([sys.executable, "-m", "moto.server", "-H", LOOPBACK, "-p", port], folder / "s3.log"),
        standalone_cluster(folder) as cluster,
    ):
        upload_sample(endpoint)
        job = cluster.submit(
            "run",
            *(f"s3a://{BUCKET}/sample", "--lake", f"s3a://{BUCKET}/lake", "--workers", 2),
            *(f"--set={key}={value}" for key, value in settings.items()),
            spark_options=[
                "--packages=org.apache.hadoop:hadoop-aws:3.5.0",
                *(f"--conf=spark.hadoop.fs.s3a.{name}={value}" for name, value in hadoop.items()),
            ],
        )
        results = result_of(job)
        (folder / "pairs.tsv").write_text("lung cancer\tcancer of lung\nlung cancer\tbroken leg\n")
        (*_, alike), (*_, unlike) = api.score(MODEL, folder / "pairs.tsv", settings=settings)
    precision, chance = (
        figures["average_precision"]
        for figures in (results["evaluate"], results["evaluate"]["baselines"]["always_yes"])
    )
    if results["train"]["workers"] != 2 or precision < 2 * chance or alike <= unlike:
        sys.exit(f"The model did not learn on two workers: {results['train']}, average precision {precision}")
    print(f"Passed: {results['train']['path']}, trained on executors, has average precision {precision:.3f}")


def upload_sample(endpoint: str) -> None:
    s3 = boto3.client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=KEY, aws_secret_access_key=KEY
    )
    s3.create_bucket(Bucket=BUCKET)
    for file in (ROOT / "lib/atomlink/sample/META").iterdir():
        s3.put_object(Bucket=BUCKET, Key=f"sample/META/{file.name}", Body=file.read_bytes())


if __name__ == "__main__":
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
