#!/usr/bin/env bash
# Train on two "nodes" with horovodrun over ssh: two network namespaces, each with its own host name
# and its own cache of staged arrays. Needs root, iproute2 and OpenSSH's client and server.
#
# usage: check_two_nodes.sh [LAKE]    (a lake with one release; by default the sample is prepared)
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/.venv/bin
for tool in ip unshare ssh ssh-keygen /usr/sbin/sshd; do
    command -v "$tool" >/dev/null || { echo "Missing: $tool (Debian: iproute2, openssh-server)." >&2; exit 1; }
done
[ "$(id -u)" = 0 ] || { echo "Making network namespaces needs root." >&2; exit 1; }

work=$(mktemp -d)
node_a=atomlink-a-$$
node_b=atomlink-b-$$
clean_up() {
    for node in "$node_a" "$node_b"; do
        ip netns pids "$node" 2>/dev/null | xargs -r kill -9 || true
        ip netns delete "$node" 2>/dev/null || true
    done
    rm -rf "$work"
}
trap clean_up EXIT

lake=$(realpath -m "${1:-$work/lake}")
if [ $# = 0 ]; then
    "$bin/atomlink" ingest "$root/lib/atomlink/sample" --lake "$lake"
    for stage in pairs features vectors; do "$bin/atomlink" "$stage" --lake "$lake"; done
fi

# Horovod uses an interface only if it has the same name on every host.
ip netns add "$node_a"
ip netns add "$node_b"
ip link add link0 netns "$node_a" type veth peer name link0 netns "$node_b"
echo "127.0.0.1 localhost" >"$work/hosts"
number=1
for node in "$node_a" "$node_b"; do
    ip -n "$node" address add "192.0.2.$number/24" dev link0
    ip -n "$node" link set link0 up
    ip -n "$node" link set lo up
    echo "192.0.2.$number $node" >>"$work/hosts"
    mkdir "$work/cache-$node"
    number=$((number + 1))
done

ssh-keygen -q -t ed25519 -N '' -f "$work/host_key"
ssh-keygen -q -t ed25519 -N '' -f "$work/user_key"
printf 'UserKnownHostsFile /dev/null\nLogLevel ERROR\n' >"$work/ssh_config"
mkdir "$work/cache"

# Horovod puts the whole environment on ssh's command line, so each node gets a clean one.
on_node() {
    ip netns exec "$1" unshare --uts --mount bash -ec '
        work=$1 node=$2; shift 2
        hostname "$node"
        mount --bind "$work/hosts" /etc/hosts
        mount --bind "$work/ssh_config" /etc/ssh/ssh_config
        mount --bind "$work/cache-$node" "$work/cache"
        mount -t tmpfs tmpfs /run && mkdir /run/sshd
        exec env -i HOME="$work" PATH=/usr/sbin:/usr/bin:/bin "$@"' - "$work" "$@"
}

on_node "$node_b" /usr/sbin/sshd -f /dev/null -p 2222 -h "$work/host_key" \
    -o "AuthorizedKeysFile=$work/user_key.pub" -o StrictModes=no -o PasswordAuthentication=no -o UsePAM=yes -o PidFile=none

on_node "$node_a" timeout 600 "$bin/horovodrun" --gloo -np 2 -H "$node_a:1,$node_b:1" -p 2222 -i "$work/user_key" \
    "$bin/python" "$root/jobs/train.py" --lake "$lake" --model lstm --out "$work/model" \
    --set train.epochs=1 --set workers.threads=1 --set "workers.cache_dir=$work/cache"

grep -q '"workers": 2' "$work/model/model.json"
for node in "$node_a" "$node_b"; do ls -d "$work/cache-$node"/staged/features-*/ >/dev/null; done
echo "Passed: two nodes each staged the features, and trained one model together."
