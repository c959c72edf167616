"""HDFS and YARN of one node, from Maven's jars. Needs mvn, iproute2, and root or user namespaces."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from services import LOOPBACK, SAMPLE, service

VERSION = "3.5.0"
ARTIFACTS = (
    "common",
    "hdfs",
    "hdfs-client",
    *(f"yarn-server-{own}" for own in ("resourcemanager", "nodemanager", "timelineservice")),
)
CLASSPATH = "ATOMLINK_CHECK_CLASSPATH"
NAME_NODE, DATA_NODE, RESOURCE_MANAGER, NODE_MANAGER = 8020, 9864, 8032, 8042  # their ports


def isolate() -> None:
    """Fetch all jars, and start this program again with no network but a loopback of its own.

    Hadoop's many servers can then keep their usual ports, and all end with the program.
    """
    if CLASSPATH in os.environ:
        return
    subprocess.run([sys.executable, "-m", "atomlink", "doctor"], capture_output=True)  # for Delta's jars
    dependencies = "".join(
        f"<dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-{name}</artifactId>"
        f"<version>{VERSION}</version></dependency>"
        for name in ARTIFACTS
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>check</groupId><artifactId>check</artifactId>"
            f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        subprocess.run(
            ["mvn", "-q", "dependency:build-classpath", "-Dmdep.outputFile=jars"], cwd=folder, check=True
        )
        os.environ[CLASSPATH] = Path(folder, "jars").read_text()
    apart = [
        "--net",
        "--uts",
        "--pid",
        "--mount-proc",
        "--kill-child",
        *["--map-root-user"] * bool(os.geteuid()),
    ]
    start = 'ip link set lo up && hostname localhost && "$@"'
    sys.exit(
        subprocess.run(["unshare", *apart, "sh", "-c", start, "-", sys.executable, *sys.argv]).returncode
    )


@contextmanager
def hadoop(folder: Path, with_yarn: bool) -> Iterator[None]:
    """With the sample in hdfs:///sample, and HADOOP_CONF_DIR set."""
    conf = folder / "conf"
    for pages in ("hdfs", "datanode", "static"):  # The servers insist on these, and their jars lack them.
        (conf / "webapps" / pages).mkdir(parents=True)
    _write(
        conf / "core-site.xml", {"fs.defaultFS": f"hdfs://{LOOPBACK}:{NAME_NODE}", "hadoop.tmp.dir": folder}
    )
    _write(conf / "hdfs-site.xml", {"dfs.replication": 1})
    _write(
        conf / "capacity-scheduler.xml",
        {
            "yarn.scheduler.capacity.root.queues": "default",
            "yarn.scheduler.capacity.root.default.capacity": 100,
        },
    )
    _write(
        conf / "yarn-site.xml",
        {
            "yarn.resourcemanager.hostname": LOOPBACK,
            "yarn.nodemanager.resource.memory-mb": 12288,
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.log-dirs": folder / "logs",
        },
    )
    (conf / "log4j.properties").write_text(
        "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n"
        "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
    )
    os.environ |= {"HADOOP_CONF_DIR": str(conf), "SPARK_LOCAL_IP": LOOPBACK}
    java = [
        "java",
        "-Xmx1g",
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "-cp",
        f"{conf}:{os.environ[CLASSPATH]}",
    ]
    servers = {"hdfs.server.namenode.NameNode": NAME_NODE, "hdfs.server.datanode.DataNode": DATA_NODE}
    if with_yarn:
        servers["yarn.server.resourcemanager.ResourceManager"] = RESOURCE_MANAGER
        servers["yarn.server.nodemanager.NodeManager"] = NODE_MANAGER
    subprocess.run(
        [*java, f"org.apache.hadoop.{next(iter(servers))}", "-format"], check=True, capture_output=True
    )
    with ExitStack() as running:
        for server, port in servers.items():
            running.enter_context(
                service([*java, f"org.apache.hadoop.{server}"], folder / f"{server}.log", port=port)
            )
        subprocess.run([*java, "org.apache.hadoop.fs.FsShell", "-put", SAMPLE, "/sample"], check=True)
        yield


def _write(file: Path, settings: Mapping[str, object]) -> None:
    properties = (
        f"<property><name>{key}</name><value>{value}</value></property>" for key, value in settings.items()
    )
    file.write_text(f"<configuration>{''.join(properties)}</configuration>")
