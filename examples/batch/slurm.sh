#!/bin/sh
# One drover on each node, using all of its CPUs. Submit with: sbatch slurm.sh work.dag
#SBATCH --nodes=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=2:00:00

# Use --mpi=pmi2 with MPICH, Intel MPI or MVAPICH.
srun -K --mpi=pmix --cpu-bind=none --ntasks-per-node=1 drover -j auto "$@"
