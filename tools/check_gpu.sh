#!/usr/bin/env bash
# Run the GPU tests, then the GPU benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."
"${PYTHON:-python}" -m pytest -m gpu -n 8 -q
"${PYTHON:-python}" tools/benchmark.py graph
