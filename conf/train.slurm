#!/usr/bin/env bash
# sbatch conf/train.slurm LAKE [OPTIONS OF `atomlink train`]
# Run it from a checkout that all nodes see, with ssh allowed between a job's nodes.
# Not yet run on a Slurm cluster.
#SBATCH --job-name=atomlink
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

lake=$1
shift
per_node=${SLURM_GPUS_ON_NODE:-1}
hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/$/:$per_node/" | paste -sd,)
python=$PWD/.venv/bin/python

# Horovod puts the whole environment on ssh's command line, so start from a clean one.
env -i HOME="$HOME" PATH="$PATH" LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-}" \
    .venv/bin/horovodrun --gloo -np $((SLURM_JOB_NUM_NODES * per_node)) -H "$hosts" \
    "$python" -X "job=$SLURM_JOB_ID" "$PWD/jobs/train.py" --lake "$lake" \
    --set "workers.cache_dir=/tmp/atomlink-$USER" "$@" &
launcher=$!

# Three minutes before the limit, ask this node's ranks to stop. They tell the others, and rank 0 saves.
# The signal goes to the ranks and not to horovodrun, which would give them only five seconds.
# Python ignores -X job=, which only tells this job's ranks from those of your other jobs.
out_of_time() {
    pkill -TERM -u "$USER" -f "^[^ ]*python -X job=$SLURM_JOB_ID "
    wait "$launcher" || scontrol requeue "$SLURM_JOB_ID"
    exit
}
trap out_of_time USR1
wait "$launcher"
