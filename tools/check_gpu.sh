#!/usr/bin/env bash
# Run the GPU tests, then the GPU benchmarks even if a test has failed.
set -uo pipefail
cd "$(dirname "$0")/.."
status=0
"${PYTHON:-python}" -m pytest -m gpu -n 12 -q --tb=short || status=1
"${PYTHON:-python}" tools/benchmark.py || status=1
exit $status
