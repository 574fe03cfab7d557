#!/bin/sh
# Runs a command with a file system of its own at ./disk, and copies that to ./kept afterwards. Use it under `unshare -m`.
# Creating ./freeze blocks every write to that file system, and ./frozen then appears. Creating ./thaw ends the stall.
set -e
PATH=$PATH:/usr/sbin:/sbin
mkdir disk
truncate -s 256M disk.img
mkfs.ext4 -q -O ^has_journal disk.img
mount -o loop disk.img disk

# Only a thaw frees a process that is blocked here. So this outlives a killed test, and also thaws if the test's folder
# has gone or ten minutes have passed.
setsid sh -c '
  await() {
    for _ in $(seq 12000); do
      [ -e "$1" ] && return
      [ -e disk.img ] && [ ! -e ended ] || return
      sleep 0.05
    done
  }
  await freeze && fsfreeze --freeze /proc/self/fd/3 || exit
  touch frozen
  await thaw
  fsfreeze --unfreeze /proc/self/fd/3' 3<disk >/dev/null 2>&1 &

code=0
"$@" || code=$?
touch ended
wait
cp -r disk kept
exit $code
