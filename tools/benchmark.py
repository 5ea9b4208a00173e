"""Time the shipped configs and their references: the rows of docs/speed.md.

    python tools/benchmark.py [GROUP | GROUP/ROW ...]

Each row runs in its own process, and is printed once it is measured. Run the benchmarks on an
otherwise idle machine.
"""

import argparse
import contextlib
import os
import platform
import signal
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# A checkout needs no installation. The fork server reads only the environment.
sys.path.insert(1, str(Path(__file__).resolve().parents[1]))
os.environ['PYTHONPATH'] = os.pathsep.join(sys.path)

import torch
from mmengine import DictAction

import mmgdpp.plugin  # noqa: F401  (must precede every MMagic import)
from mmgdpp.apis.processes import call_in_fresh_process

# isort: split
from benchmarks.rows import CPU_ROWS, GPU_ROWS, Row
from benchmarks.runners import profile_mmgdpp_step
from benchmarks.workloads import Workload

ROWS = GPU_ROWS | CPU_ROWS


def parse_arguments() -> argparse.Namespace:
    """Parse the command line, and expand ``names`` to rows."""
    has_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], epilog=' '.join(ROWS))
    parser.add_argument('names', nargs='*', help="groups or rows (default: this device's)")
    parser.add_argument('--rounds', type=int, default=1, help='interleaved repetitions')
    parser.add_argument('--threads', type=int, default=torch.get_num_threads() if has_gpu else 1)
    parser.add_argument('--timeout', type=int, default=60 if has_gpu else 900, help='s per row')
    parser.add_argument('--profile', action='store_true', help="profile the rows' configs instead")
    parser.add_argument('--cfg-options', nargs='+', action=DictAction, default={}, metavar='K=V')
    args = parser.parse_args()
    requested_names, args.names = args.names or list(GPU_ROWS if has_gpu else CPU_ROWS), []
    for requested in requested_names:
        if not (names := [name for name in ROWS if requested in (name, name.partition('/')[0])]):
            parser.error(f'unknown row {requested!r}; choose from {", ".join(ROWS)}')
        args.names += names
    return args


def run_in_directory(function: Callable[[], Any], directory: str, timeout: int) -> Any:
    """Call ``function`` with an empty cache and no library output. SIGALRM ends the process."""
    os.chdir(directory)
    os.environ['MMGDPP_CACHE'] = tempfile.mkdtemp(dir=directory)
    signal.alarm(timeout)
    with contextlib.redirect_stdout(None):
        return function()


def run_row(row: Row, args: argparse.Namespace, directory: str) -> Any:
    """Return the row's seconds or its profile, from a new process."""
    function, argument = row
    if isinstance(argument, Workload):
        argument = argument.override(args.cfg_options)
        function = profile_mmgdpp_step if args.profile else function
    task = partial(function, argument)
    return call_in_fresh_process(
        partial(run_in_directory, task, directory, args.timeout), args.threads
    )


def format_row(name: str, times: dict[str, list[float]]) -> str:
    """Format the median time so far, and the median ratio to the first row of the group."""
    seconds, first_name = statistics.median(times[name]), f'{name.partition("/")[0]}/shipped'
    ratios = [time / first for time, first in zip(times[name], times[first_name], strict=False)]
    duration = f'{seconds:.1f} s' if seconds > 2 else f'{1000 * seconds:.2f} ms'
    return f'| {name} | {duration} | {f"{statistics.median(ratios):.2f}" if ratios else ""} |'


def main() -> None:
    """Print a Markdown table. The exit status is 1 if any row has failed."""
    args, has_failed = parse_arguments(), False
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else platform.machine()
    print(f'{device}, {args.threads} thread(s), torch {torch.__version__}\n')
    print('| Row | Time | Relative to shipped |\n|---|---|---|', flush=True)
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as directory:
        for name in args.names * args.rounds:
            try:
                times[name].append(result := run_row(ROWS[name], args, directory))
                print(result if isinstance(result, str) else format_row(name, times), flush=True)
            except Exception as error:
                has_failed = True
                print(f'| {name} | failed: {type(error).__name__}: {error} | |', flush=True)
    sys.exit(has_failed)


if __name__ == '__main__':
    main()
