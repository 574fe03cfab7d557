#!/bin/sh
# Usage, under a launcher: as-host.sh RANKS_PER_HOST PROGRAM...
# Runs the program under the host name node0, node1, ... that its rank belongs to.
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-$SLURM_PROCID}}}
name=node$((rank / $1))
shift
[ "$(id -u)" = 0 ] && flags=-u || flags=-Uru
exec unshare $flags sh -c 'hostname "$0" && exec "$@"' "$name" "$@"
