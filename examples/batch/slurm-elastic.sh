#!/bin/sh
# Any number of these jobs share one run, and a lost node costs only its tasks. Submit with: sbatch slurm-elastic.sh work.dag
#SBATCH --nodes=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=2:00:00
#SBATCH --no-kill

srun --no-kill --kill-on-bad-exit=0 --cpu-bind=none --ntasks-per-node=1 drover --elastic -j auto --idle-timeout 5m "$@"
