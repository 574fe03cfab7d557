#!/bin/sh
# Part of one node, with no MPI. Submit with: sbatch slurm-one-node.sh work.dag
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=2:00:00

exec drover "$@"
