#!/usr/bin/env bash
# Runs `mpirun ARG...` across two hosts, 10.0.0.1 and 10.0.0.2, which it makes out of namespaces.
# Each has its own network, host name, /dev/shm and runtime folder. None of it is visible outside, or outlives the run.
set -euo pipefail
self=$(readlink -f "$0")
PATH=$PATH:/usr/sbin:/sbin

case $1 in
--on) # What mpirun calls in place of ssh.
    host=host${2##*.}
    shift 2
    export ROCJITSU_RUNTIME_DIR=/dev/shm/rocjitsu TMPDIR=/dev/shm
    exec ip netns exec "$host" unshare --uts --ipc --mount \
        sh -c "hostname $host && mount -t tmpfs none /dev/shm && $*"
    ;;
--inside)
    shift
    mount -t tmpfs none /run
    ip link add eth1 type veth peer name eth2
    for n in 1 2; do
        ip netns add "host$n"
        ip link set "eth$n" netns "host$n"
        ip -n "host$n" address add "10.0.0.$n/24" dev "eth$n"
        ip -n "host$n" link set "eth$n" up
        ip -n "host$n" link set lo up
    done
    exec "$self" --on 10.0.0.1 "$(printf '%q ' mpirun --allow-run-as-root --bind-to none \
        --mca plm_rsh_agent "$self --on" --mca plm_rsh_no_tree_spawn 1 "$@")"
    ;;
*)
    as_root=()
    [[ $EUID == 0 ]] || as_root=(--user --map-root-user)
    exec unshare "${as_root[@]}" --net --mount "$self" --inside "$@"
    ;;
esac
