#!/usr/bin/env bash
# Run conf/train.slurm under real Slurm on two nodes, warn it that its time is up, and see it resume.
# Needs root, iproute2, munge, slurmctld, slurmd and slurm-client.
#
# usage: check_slurm.sh [LAKE]
set -euo pipefail
source "$(dirname "$0")/two_nodes.sh"
need /usr/sbin/munged munge
need /usr/sbin/slurmctld slurmctld
need /usr/sbin/slurmd slurmd
need sbatch slurm-client

cat >"$work/slurm.conf" <<END
ClusterName=check
SlurmctldHost=$node_a
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work
SlurmdSpoolDir=$work/spool-%n
SlurmctldLogFile=$work/slurm.log
SlurmdLogFile=$work/slurm.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
NodeName=$node_a,$node_b CPUs=1
PartitionName=all Nodes=ALL Default=YES
END
echo CgroupPlugin=cgroup/v1 >"$work/cgroup.conf"
slurm() { on_node "${node:-$node_a}" env SLURM_CONF="$work/slurm.conf" "$@"; }

(umask 077 && head -c 128 /dev/urandom >"$work/munge.key")
on_node "$node_a" munged --force --socket "$work/munge.socket" --key-file "$work/munge.key" \
    --log-file "$work/munge.log" --pid-file "$work/munge.pid" --seed-file "$work/munge.seed"
for node in "$node_b" "$node_a"; do slurm slurmd; done
slurm slurmctld

within() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        if ((SECONDS > deadline)) || is FAILED; then
            tail -n 40 "$work/slurm.log" "$work/job.log" >&2
            echo "Failed while waiting for: $*" >&2
            exit 1
        fi
        sleep 1
    done
}
is() { slurm scontrol show job "$job" | grep -q "JobState=$1"; }

# These nodes have one core each and no GPU, and options cannot take back a request for GPUs.
grep -v '^#SBATCH --gpus' "$root/conf/train.slurm" >"$work/train.slurm"
job=$(slurm sbatch --parsable --chdir "$root" --output "$work/job.log" --cpus-per-task 1 --mem 0 \
    "$work/train.slurm" "$lake" --out "$work/model" --set train.epochs=2 --set "workers.cache_dir=$work/cache")

within 600 grep -qs "train: estimated cost" "$work/job.log"
slurm scancel --batch --signal USR1 "$job"
within 300 is PENDING
slurm scontrol update "JobId=$job" StartTime=now+10 # Slurm would hold it back for two minutes.
within 900 is COMPLETED

grep "train: resuming" "$work/job.log"
trained_on_both
echo "Passed: two tasks on two nodes stopped when warned, were queued again, and finished one model."
