#!/usr/bin/env bash
# Usage: tools/dist_train.sh CONFIG PROCESSES_PER_NODE [flags of mmgdpp train]
# On several nodes, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
usage='usage: dist_train.sh CONFIG PROCESSES_PER_NODE [flags]'
exec "$(dirname "$0")/launch.sh" "${2:?$usage}" train "$1" "${@:3}"
