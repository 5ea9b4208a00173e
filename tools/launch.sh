#!/usr/bin/env bash
# Usage: tools/launch.sh PROCESSES_PER_NODE ARGUMENTS_OF_MMGDPP...
# Runs mmgdpp under torchrun; called by dist_train.sh and dist_test.sh.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes "${NNODES:-1}" \
    --node-rank "${NODE_RANK:-0}" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" \
    --master-port "${PORT:-29500}" \
    --nproc-per-node "$1" \
    -m mmgdpp "${@:2}"
