#!/bin/sh
# One rank on each core, wherever Slurm finds them. Submit with: sbatch slurm-per-core.sh work.dag
#SBATCH --ntasks=64
#SBATCH --time=2:00:00

# Rank 0 only coordinates; add -j 1 to have it run tasks too. Use --mpi=pmi2 with MPICH, Intel MPI or MVAPICH.
srun -K --mpi=pmix drover "$@"
