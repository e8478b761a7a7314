#!/bin/bash
# One Culprit worker as a Slurm job. docs/clusters.md says how to use it.
#
#   sbatch [--gpus=1] [--array=1-4] deploy/worker.sbatch [FLAGS OF culprit worker]
#
# `culprit` must be on the PATH. Slurm passes that on with the CULPRIT_* variables, and sbatch's flags override these:
#SBATCH --job-name=culprit
#SBATCH --output=culprit-%j.log
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=2:00:00
set -eu

flags=(--idle-exit 300)
job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
end=$(SLURM_TIME_FORMAT=%s squeue --noheader --format=%e --jobs="${job:-$SLURM_JOB_ID}" || true)
if [[ $end =~ ^[0-9]+$ ]]; then  # a job with no limit has no end
    flags+=(--time-limit "$(LC_ALL=C awk -v seconds=$((end - $(date +%s))) 'BEGIN { print seconds / 60 }')")
fi

export CULPRIT_LOG_FORMAT=${CULPRIT_LOG_FORMAT:-text}
exec culprit worker "${flags[@]}" "$@"  # in the shell's place, so that Slurm's signals reach it
