#!/usr/bin/env bash
# podman.sh bases           makes the images that our files name, from Debian's packages
# podman.sh build OPTION…   is `docker build`
# podman.sh run COMMAND…    runs the command with Podman as its Docker engine
#
# It needs root, and neither a registry nor systemd. Its images are kept apart from any others. The
# engine and the command share a network namespace that has no way out, and all end with the command.
set -euo pipefail
cd "$(dirname "$0")/../.."

store="${XDG_CACHE_HOME:-$HOME/.cache}/kernelfeed/podman"
export CONTAINERS_CONF="$store/containers.conf" CONTAINERS_STORAGE_CONF="$store/storage.conf"

configure() {
    if [ "$EUID" -ne 0 ] || ! hash podman crun mmdebstrap; then
        echo "No Docker engine answers, and Podman needs root and what .ci/containers installs." >&2
        exit 1
    fi
    mkdir -p "$store"
    # With crun and no cgroups of their own, containers stay under the limits of whoever starts them.
    cat > "$CONTAINERS_CONF" << END
[containers]
cgroups = "disabled"
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=8192:8192"]
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "$store/networks"
[engine]
runtime = "crun"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "/run/kernelfeed-podman/engine"
compat_api_enforce_docker_hub = false
END
    cat > "$CONTAINERS_STORAGE_CONF" << END
[storage]
driver = "overlay"
graphroot = "$store/storage"
runroot = "/run/kernelfeed-podman/storage"
END
}

build_image() {
    podman build --layers --pull-never --format docker --isolation chroot --network host "$@"
}

build_bases() {
    local debian name target
    debian=$(sed -n 's/^ARG BASE=//p' deploy/images/worker.Dockerfile)
    if ! podman image exists "$debian"; then
        mmdebstrap --quiet --variant=minbase bookworm "$store/debian.tar"
        podman import --change "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
            "$store/debian.tar" "localhost/$debian"
        rm "$store/debian.tar"
    fi
    for name in $(sed -n 's/^ARG BASE=//p' deploy/images/service.Dockerfile) \
        $(grep -Eo '(postgres|redis):[0-9]+\.[0-9.]+' docker-compose.yml); do
        target=${name%%:*}
        build_image --quiet --build-arg "DEBIAN=$debian" --target "$target" --tag "$name" \
            tests/containers/bases
    done
}

# pip, in a build, gets the index, the certificates and the folder of wheels that it has out here.
build_with_pip() {
    local mounts=(--volume "$store/pip.conf:/etc/pip.conf:ro") option value
    echo "[global]" > "$store/pip.conf"
    for option in index-url cert find-links; do
        value=$(python3 -m pip config list | sed -n "s/^[^=]*\.$option='\(.*\)'$/\1/p" | head -n 1)
        if [ -e "$value" ]; then
            mounts+=(--volume "$value:/run/$option:ro")
            value="/run/$option"
        fi
        [ -z "$value" ] || echo "$option = $value" >> "$store/pip.conf"
    done
    build_image "${mounts[@]}" "$@"
}

# Podman leaves health checks to systemd's timers.
check_health() {
    while sleep 2; do
        for container in $(podman ps --quiet --filter health=starting); do
            podman healthcheck run "$container" || true
        done
    done
}

remove_all() {
    podman rm --all --force --time 0
    podman volume prune --force
    podman network prune --force
} >> "$store/engine.log" 2>&1

in_namespaces() {
    ip link set lo up
    mount --mkdir --types tmpfs tmpfs /run/containers
    # crun refuses a layout with both versions of cgroups.
    if mountpoint --quiet /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi
    export DOCKER_HOST=unix:///run/containers/socket
    export TESTCONTAINERS_RYUK_DISABLED=true TESTCONTAINERS_CONNECTION_MODE=docker_host
    # What a run that was killed left behind.
    remove_all
    trap remove_all EXIT
    podman system service --time 0 "$DOCKER_HOST" > "$store/engine.log" 2>&1 &
    until podman --url "$DOCKER_HOST" version > /dev/null 2>&1; do kill -0 $!; sleep 0.2; done
    check_health > /dev/null 2>&1 &
    "$@"
}

case "$1" in
bases) configure; build_bases ;;
build) build_with_pip "${@:2}" ;;
run)
    exec flock "$store/lock" unshare --net --pid --mount-proc --kill-child \
        tests/containers/podman.sh inside "${@:2}"
    ;;
inside) in_namespaces "${@:2}" ;;
esac
