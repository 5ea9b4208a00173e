#!/usr/bin/env bash
# Usage: tools/dist_test.sh CONFIG CHECKPOINT PROCESSES_PER_NODE [flags of mmgdpp test]
set -euo pipefail
usage='usage: dist_test.sh CONFIG CHECKPOINT PROCESSES_PER_NODE [flags]'
exec "$(dirname "$0")/launch.sh" "${3:?$usage}" test "$1" "$2" "${@:4}"
