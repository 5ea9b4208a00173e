#!/usr/bin/env bash
# Usage: tools/slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [flags of mmgdpp train]
# GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS set the resource request. A requeued job
# resumes if the flags include --resume.
set -euo pipefail
: "${4:?usage: slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [flags]}"
gpu_count=${GPUS:-8}
gpus_per_node=${GPUS_PER_NODE:-$((gpu_count < 8 ? gpu_count : 8))}
read -ra srun_args <<<"${SRUN_ARGS:-}"
exec srun --partition="$1" --job-name="$2" \
    --ntasks="$gpu_count" --ntasks-per-node="$gpus_per_node" --gres="gpu:$gpus_per_node" \
    --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 "${srun_args[@]}" \
    "${PYTHON:-python}" -u -m mmgdpp train "$3" --work-dir "$4" --launcher slurm "${@:5}"
