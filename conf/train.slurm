#!/usr/bin/env bash
# sbatch conf/train.slurm LAKE [OPTIONS OF `atomlink train`]
# Run it from a checkout that all nodes see. Each GPU gets one task.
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
cores=$((${SLURM_CPUS_PER_TASK:-1} > per_node ? SLURM_CPUS_PER_TASK / per_node : 1))

srun --ntasks=$((SLURM_JOB_NUM_NODES * per_node)) --ntasks-per-node="$per_node" --cpus-per-task="$cores" \
    --kill-on-bad-exit .venv/bin/python jobs/slurm.py train --lake "$lake" \
    --set "workers.cache_dir=/tmp/atomlink-$USER" --set "workers.threads=$cores" "$@" &
tasks=$!

# Three minutes before the limit, ask the ranks to save and stop, and queue the job again to resume.
out_of_time() {
    scancel --signal=TERM "$SLURM_JOB_ID" || true
    # A validation may outlast the warning, but starts from a checkpoint.
    timeout 150 tail --pid="$tasks" -f /dev/null && wait "$tasks" || scontrol requeue "$SLURM_JOB_ID"
    exit
}
trap out_of_time USR1
wait "$tasks"
