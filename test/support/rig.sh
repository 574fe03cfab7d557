#!/bin/bash
# Usage, from rig.ts: unshare -nmi bash rig.sh DIR
# Starts the services whose configuration is in DIR, prints "ready", and holds the namespaces until stdin closes,
# which also happens when the test process dies.
set -eu
DIR=$1
PATH=$PATH:/usr/sbin:/sbin
if [ /proc/$$/ns/net -ef /proc/$PPID/ns/net ]; then
  echo "rig.sh needs a network namespace of its own" >&2
  exit 1
fi

# Whatever is in the rig's network namespace was started in the rig.
stop() {
  set +e
  local found=yes entry
  while [ "$found" ]; do
    found=
    for entry in /proc/[0-9]*; do
      if [ "$entry" != /proc/$$ ] && [ "$entry/ns/net" -ef /proc/$$/ns/net ]; then
        kill -KILL "${entry#/proc/}" 2>/dev/null
        found=yes
      fi
    done
    sleep 0.05
  done
  rm -rf "$DIR"
}
trap stop EXIT

wait_for() {
  while [ $SECONDS -lt 60 ]; do
    "$@" && return
    sleep 0.1
  done
  echo "still failing after a minute: $*" >&2
  tail -n 10 "$DIR"/*.log >&2
  return 1
}

start_network() {
  ip link set lo up
  # With 127.0.0.1 alone, Slurm's getaddrinfo fails even for numeric addresses.
  ip addr add 127.0.0.2/8 dev lo
  { echo "127.0.0.1 localhost n1 n2 $(hostname) $(hostname -s)"; cat /etc/hosts; } >"$DIR/hosts"
  mount --bind "$DIR/hosts" /etc/hosts
  mount -t tmpfs tmpfs /dev/shm
}

nodes_are_idle() { [ "$(sinfo -h -t idle -o %D)" = 2 ]; }

start_slurm() {
  mungekey -c -k "$DIR/munge.key"
  munged -f -S "$DIR/munge.sock" --key-file="$DIR/munge.key" --pid-file="$DIR/munged.pid" \
    --log-file="$DIR/munged.log" --seed-file="$DIR/munged.seed"
  slurmctld
  for node in n1 n2; do
    mkdir "$DIR/tmp-$node"
    unshare -u sh -c "hostname $node && exec slurmd -N $node"
  done
  wait_for nodes_are_idle
}

start_ssh() {
  mkdir -p /run/sshd
  mount -t tmpfs -o mode=755 tmpfs /run/sshd
  ssh-keygen -q -t ed25519 -N '' -f "$DIR/host_key"
  ssh-keygen -q -t ed25519 -N '' -f "$DIR/id"
  echo "[127.0.0.1]:22022 $(cat "$DIR/host_key.pub")" >"$DIR/known_hosts"
  # In this mount namespace a plain `ssh rig` works too.
  mount --bind "$DIR/ssh_config" /etc/ssh/ssh_config
  /usr/sbin/sshd -f "$DIR/sshd_config" -E "$DIR/sshd.log"
  wait_for test -s "$DIR/sshd.pid"
}

{
  start_network
  if [ -e "$DIR/slurm.conf" ]; then start_slurm; fi
  if [ -e "$DIR/sshd_config" ]; then start_ssh; fi
} </dev/null >&2
echo ready
read -r || true
