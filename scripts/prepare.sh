#!/bin/sh
# npm runs this before it packs, and when it installs from a git URL or in a checkout.
set -e
cd "$(dirname "$0")/.."
# scripts/install.sh runs `npm ci`, which would come back here.
[ -z "$DROVER_INSTALLING_TOOLS" ] || exit 0
# For a global install, npm links to its temporary clone and then deletes the clone, which leaves no command.
case "$npm_config_global,$npm_config_install_links,$PWD" in
  true,true,*) ;;
  true,*/_cacache/tmp/git-clone*)
    echo "To install drover globally from a git URL, add --install-links." >&2
    exit 1
    ;;
esac
[ -x node_modules/.bin/bun ] || sh scripts/install.sh
bun scripts/build.ts --if-stale
bun scripts/package.ts
