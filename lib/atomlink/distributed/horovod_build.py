"""Compile Horovod into the running environment. pip cannot be told the flags that this needs."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec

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


def install() -> None:
    if missing := [tool for tool in ("g++", "make") if not shutil.which(tool)]:
        raise AtomlinkError(
            f"Building Horovod needs {' and '.join(missing)} (Debian: apt-get install g++ make)."
        )
    environment = os.environ | VARIABLES | {"MAKEFLAGS": f"-j{min(usable_cores(), 8)}"}
    environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", "")  # for cmake
    pip = [sys.executable, "-m", "pip", "install"]
    # A wheel cached from another TensorFlow would install, and then fail to load.
    build = [*pip, "--no-build-isolation", "--no-cache-dir", "--no-deps", "--force-reinstall", HOROVOD]
    first = [] if find_spec("pip") else [[sys.executable, "-m", "ensurepip"]]
    say("Compiling Horovod, which takes about five minutes.")
    for command in (*first, [*pip, *REQUIREMENTS], build):
        if subprocess.run(command, env=environment, stdout=2).returncode:
            raise AtomlinkError(f"`{' '.join(command)}` failed, for the reason above.")
