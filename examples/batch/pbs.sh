#!/bin/sh
# One drover on each node, under PBS Pro or OpenPBS. Submit with: qsub pbs.sh
#PBS -l select=4:ncpus=32:mpiprocs=1
#PBS -l place=scatter:excl
#PBS -l walltime=2:00:00

cd "$PBS_O_WORKDIR" || exit
mpiexec drover -j auto work.dag
