#!/usr/bin/env bash
# Build Horovod with NCCL beside the checkout's environment, load it, and train on two ranks. It needs no GPU:
# without one, the ranks exchange through Gloo, which that build has too.
#
# Unless HOROVOD_CUDA_HOME is set, micromamba fetches nvcc from conda-forge. NCCL comes from PyPI.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ -z "${HOROVOD_CUDA_HOME:-}" ]; then
    micromamba create --quiet --yes --prefix "$work/cuda" --channel conda-forge \
        cuda-version=12.9 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static
    export HOROVOD_CUDA_HOME=$work/cuda CMAKE_PREFIX_PATH=$work/cuda/targets/x86_64-linux
fi

# An environment of its own, which sees the checkout's packages after those that it installs.
"$root/.venv/bin/python" -m venv "$work/python"
python=$work/python/bin/python
packages() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
printf '%s\n' "$(packages "$root/.venv/bin/python")" "$root/lib" >"$(packages "$python")/checkout.pth"
"$python" -m pip install --quiet nvidia-nccl-cu12==2.32.3

HOROVOD_BUILD_CUDA_CC_LIST=${HOROVOD_BUILD_CUDA_CC_LIST:-90} \
    "$python" -m atomlink doctor --install-horovod --nccl | tee "$work/verdict"
grep -q '^ok .*Horovod.*NCCL' "$work/verdict"

# TensorFlow's list now has GPU kernels for Horovod, so nothing of a step of two ranks may need the host.
cd "$root"
"$python" -m pytest -q tests/distributed/test_workers.py -k "stays_on_a_gpu or (step_as_one_rank and cnn)"
echo "Passed: Horovod builds with NCCL, loads, and trains."
