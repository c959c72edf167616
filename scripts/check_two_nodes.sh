#!/usr/bin/env bash
# Train on two nodes with horovodrun over ssh. Needs root, iproute2 and OpenSSH's client and server.
#
# usage: check_two_nodes.sh [LAKE]
set -euo pipefail
source "$(dirname "$0")/two_nodes.sh"
need ssh openssh-client
need /usr/sbin/sshd openssh-server

ssh-keygen -q -t ed25519 -N '' -f "$work/host_key"
ssh-keygen -q -t ed25519 -N '' -f "$work/user_key"
on_node "$node_b" /usr/sbin/sshd -f /dev/null -p 2222 -h "$work/host_key" \
    -o "AuthorizedKeysFile=$work/user_key.pub" -o StrictModes=no -o PasswordAuthentication=no -o UsePAM=yes -o PidFile=none

on_node "$node_a" timeout 600 "$bin/horovodrun" --gloo -np 2 -H "$node_a:1,$node_b:1" -p 2222 -i "$work/user_key" \
    "$bin/python" "$root/jobs/train.py" --lake "$lake" --out "$work/model" \
    --set train.epochs=1 --set workers.threads=1 --set "workers.cache_dir=$work/cache"

trained_on_both
echo "Passed: two nodes each staged the release, and trained one model together."
