"""Compile Horovod into the running environment. pip cannot be told the flags that this needs."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path

from atomlink.console import say
from atomlink.errors import AtomlinkError
from atomlink.machine import usable_cores

# pyproject.toml gives uv the same, with the reasons for the flags. A test holds the two together.
HOROVOD = "horovod==0.28.1"
REQUIREMENTS = ("setuptools==84.2.1", "wheel", "packaging", "cmake<4", "cloudpickle", "psutil", "pyyaml")
VARIABLES = {
    "HOROVOD_WITH_TENSORFLOW": "1",
    "HOROVOD_WITH_GLOO": "1",
    "HOROVOD_WITHOUT_MPI": "1",
    "HOROVOD_WITHOUT_PYTORCH": "1",
    "HOROVOD_WITHOUT_MXNET": "1",
    "HOROVOD_WITHOUT_NVTX": "1",
    "CXXFLAGS": "-include cstdint -include stdexcept -Wno-template-body -UTENSORFLOW_VERSION "
    "-DTENSORFLOW_VERSION=EIGEN_WORLD_VERSION*1000000000",
    "LDFLAGS": "-Wl,--as-needed",
}
_NCCL_VARIABLES = {"HOROVOD_GPU_OPERATIONS": "NCCL", "HOROVOD_NCCL_LINK": "SHARED"}
# Horovod declares this and expects it of TensorFlow, which no longer exports it.
_GPU_STREAM = """
GpuStreamHandle stream_executor::gpu::AsGpuStreamValue(stream_executor::Stream* stream) {
  return static_cast<GpuStreamHandle>(stream->platform_specific_handle().stream);
}
"""


def install(with_nccl: bool = False) -> None:
    if missing := [tool for tool in ("g++", "make") if not shutil.which(tool)]:
        raise AtomlinkError(
            f"Building Horovod needs {' and '.join(missing)} (Debian: apt-get install g++ make)."
        )
    environment = os.environ | VARIABLES | {"MAKEFLAGS": f"-j{min(usable_cores(), 8)}"}
    environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", "")  # for cmake
    if with_nccl:
        environment |= _NCCL_VARIABLES | {"HOROVOD_CUDA_HOME": str(_cuda_home())}
        environment["HOROVOD_NCCL_HOME"] = os.environ.get("HOROVOD_NCCL_HOME") or str(_tensorflows_nccl())

    def run(*arguments: object) -> None:
        command = [sys.executable, "-m", *map(str, arguments)]
        if subprocess.run(command, env=environment, stdout=2).returncode:
            raise AtomlinkError(f"`{' '.join(command)}` failed, for the reason above.")

    say("Compiling Horovod, which takes about five minutes.")
    if not find_spec("pip"):
        run("ensurepip")
    run("pip", "install", *REQUIREMENTS)
    # A wheel cached from another TensorFlow would install, and then fail to load.
    afresh = "--no-build-isolation", "--no-cache-dir", "--no-deps"
    with tempfile.TemporaryDirectory() as folder:
        run("pip", "download", *afresh, "--no-binary=horovod", "--dest", folder, HOROVOD)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        source = Path(folder, HOROVOD.replace("==", "-"))
        if with_nccl:
            with (source / "horovod/tensorflow/mpi_ops.cc").open("a") as operations:
                operations.write(_GPU_STREAM)
        run("pip", "install", *afresh, "--force-reinstall", source)


def _tensorflows_nccl() -> Path:
    """A process can load only one, so it had better be the one that TensorFlow came with."""
    try:
        home = Path(str(distribution("nvidia-nccl-cu12").locate_file("nvidia/nccl")))
    except PackageNotFoundError:
        raise AtomlinkError(
            "--nccl needs NCCL. Install the pinned `tensorflow[and-cuda]`, or set HOROVOD_NCCL_HOME."
        ) from None
    if not (unversioned := home / "lib/libnccl.so").exists():  # The linker looks for this name.
        unversioned.symlink_to("libnccl.so.2")
    return home


def _cuda_home() -> Path:
    home = os.environ.get("HOROVOD_CUDA_HOME")
    if not (nvcc := shutil.which(f"{home}/bin/nvcc" if home else "nvcc")):
        raise AtomlinkError("--nccl needs CUDA 12's nvcc. Put it on PATH, or set HOROVOD_CUDA_HOME.")
    return Path(nvcc).parent.parent
