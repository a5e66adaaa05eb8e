#!/bin/bash
# Runs a job on every node, and resumes it whenever Slurm requeues it.
#
#     sbatch --nodes 4 examples/slurm.sh JOB.cfg OUTPUT_FOLDER [OPTIONS]
#
# For a rank on each GPU, add --ntasks-per-node 4 --gpus-per-task 1 before the script's name, and
# --device gpu after the folder.
#
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@60

job=$1 folder=$2
shift 2

# In an empty folder, --resume starts from the beginning.
srun --mpi=pmix --kill-on-bad-exit offload "$job" --out "$folder" --resume "$@"
status=$?

# Slurm sends SIGUSR1 a minute or two before the time limit.
if [ "$status" -eq $((128 + $(kill -l USR1))) ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
