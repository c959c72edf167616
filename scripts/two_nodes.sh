# Sourced by the checks: two "nodes", which are network namespaces with host names and caches of their own.
# It takes the check's [LAKE], a lake with one release. By default the sample is prepared.

root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/.venv/bin
need() {
    command -v "$1" >/dev/null || { echo "Missing: $1 (Debian: $2)." >&2; exit 1; }
}
need ip iproute2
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
    for stage in pairs features; do "$bin/atomlink" "$stage" --lake "$lake"; done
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

printf 'UserKnownHostsFile /dev/null\nLogLevel ERROR\n' >"$work/ssh_config"
mkdir "$work/cache"

# Horovod puts the whole environment on ssh's command line, so each node gets a clean one.
on_node() {
    ip netns exec "$1" unshare --uts --mount bash -ec '
        work=$1 node=$2; shift 2
        hostname "$node"
        mount --bind "$work/hosts" /etc/hosts
        [ ! -e /etc/ssh/ssh_config ] || mount --bind "$work/ssh_config" /etc/ssh/ssh_config
        mount --bind "$work/cache-$node" "$work/cache"
        mount -t tmpfs tmpfs /run && mkdir /run/sshd
        exec env -i HOME="$work" USER=root PATH=/usr/sbin:/usr/bin:/bin "$@"' - "$work" "$@"
}

trained_on_both() {
    grep -q '"workers": 2' "$work/model/model.json"
    for node in "$node_a" "$node_b"; do ls -d "$work/cache-$node"/staged/atoms-*/ >/dev/null; done
}
