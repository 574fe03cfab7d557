#!/bin/sh
# HPE Cray EX with PBS and PALS, and the cray-mpich module loaded. Submit with: qsub -V cray-pbs.sh
#PBS -l select=4
#PBS -l place=scatter:excl
#PBS -l walltime=2:00:00

cd "$PBS_O_WORKDIR" || exit
nodes=$(sort -u "$PBS_NODEFILE" | wc -l)
# With aprun: aprun -n "$nodes" -N 1 -cc none drover -j auto work.dag
mpiexec -n "$nodes" --ppn 1 --cpu-bind none drover -j auto work.dag
