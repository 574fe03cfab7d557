#!/bin/sh
# npm runs this before it packs, and when it installs from a git URL or in a checkout.
set -e
cd "$(dirname "$0")/.."
# scripts/install.sh runs `npm ci`, which would come back here.
[ -z "$DROVER_INSTALLING_TOOLS" ] || exit 0
[ -x node_modules/.bin/bun ] || sh scripts/install.sh
bun scripts/build.ts --if-stale
bun scripts/package.ts
