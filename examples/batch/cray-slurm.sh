#!/bin/sh
# HPE Cray EX with Slurm, and the cray-mpich module loaded. Submit with: sbatch cray-slurm.sh work.dag
#SBATCH --nodes=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=2:00:00

srun -K --mpi=cray_shasta --cpu-bind=none --ntasks-per-node=1 drover -j auto "$@"
