#!/bin/bash
# Runs a sweep as a Slurm job array, with one shard for each task. The ledger and the working folder must be on a file
# system that all nodes share. Every argument goes to `fairledger sweep`.
#
#   job=$(sbatch --parsable --array=1-8 examples/sweep.sbatch --ledger week --vary offers.chunk=agent,25%,cpus:4)
#   sbatch --dependency=afterok:$job --wrap "fairledger sweep --merge sweep-$job-*.shard -o sweep-$job.txt"
#
#SBATCH --job-name=fairledger-sweep
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --output=sweep-%A-%a.log
set -euo pipefail

# By the array's last index and not its count, so that a failed shard can be run again alone: SHARDS=8 sbatch --array=3
shards=${SHARDS:-${SLURM_ARRAY_TASK_MAX:?submit this with --array=1-N}}
exec "${FAIRLEDGER:-fairledger}" sweep "$@" --jobs "${SLURM_CPUS_PER_TASK:-1}" \
  --shard "$SLURM_ARRAY_TASK_ID/$shards" -o "sweep-$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID.shard"
