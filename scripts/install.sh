#!/bin/sh
# Installs the toolchain, unless what is there already matches the lock file.
set -e
cd "$(dirname "$0")/.."
if ! cmp -s package-lock.json node_modules/.installed-lock; then
  DROVER_INSTALLING_TOOLS=1 npm ci --global=false --include=dev --no-audit --no-fund >&2
  cp package-lock.json node_modules/.installed-lock
fi
