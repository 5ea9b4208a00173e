"""Train and test variants of a config over seeds, and write their tables and report."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mmgdpp.cli import arguments
from mmgdpp.errors import InputError

if TYPE_CHECKING:
    from mmengine import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    parser.add_argument(
        '--variant',
        dest='variants',
        nargs='+',
        action='append',
        default=[],
        metavar=('NAME', 'KEY=VALUE'),
        help='a name and its overrides, where config=FILE selects another config. Repeat it for '
        'each variant, with the baseline first (default: GDPP off, with the '
        "config's `baseline` overrides, and on)",
    )
    parser.add_argument(
        '--seeds',
        type=arguments.parse_seed,
        nargs='+',
        default=[1, 2, 3],
        metavar='N',
        help='the training seeds (default: 1 2 3)',
    )
    parser.add_argument('--work-dir', help='the directory for the runs, the tables and the report')
    parser.add_argument(
        '--jobs', type=int, metavar='N', help='concurrent runs (default: one per GPU, or per core)'
    )
    parser.add_argument('--resume', action='store_true', help='implied: compare always resumes')
    arguments.add_training_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp import plugin
    from mmgdpp.apis.compare import REPORT_NAME, compare
    from mmgdpp.report.tables import TABLE_NAMES

    cfg = plugin.load_config(args.config, arguments.parse_overrides(args.options), args.data)
    variants = {name: _load_variant(args, name, pairs) for name, *pairs in args.variants}
    if len(variants) < len(args.variants):
        raise InputError('Each `variants` needs a different name.')
    work_dir = Path(args.work_dir or f'{cfg.work_dir}_compare')
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = compare(
            variants or cfg,
            work_dir,
            args.seeds,
            args.max_iters,
            args.amp,
            args.jobs,
            max_seconds=args.max_seconds,
        )
    except KeyboardInterrupt:
        print('Interrupted. Repeat the command to continue.', file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    for verdict in result.verdicts:
        print(verdict.statement)
    print(f'Wrote {", ".join(TABLE_NAMES)} and {REPORT_NAME} to {work_dir}')
    runs = [run for group in result.groups for run in group.runs]
    if failed_runs := [run for run in runs if run.status == 'failed']:
        sys.exit(
            f'mmgdpp: error: {len(failed_runs)} of {len(runs)} runs failed; see console.log in '
            f'{failed_runs[0].work_dir}. Repeat the command to retry them.'
        )


def _load_variant(args: argparse.Namespace, name: str, pairs: Sequence[str]) -> 'Config':
    from mmgdpp.apis.variants import load_variant

    try:
        overrides = arguments.parse_overrides(pairs)
        path = overrides.pop('config', args.config)
        return load_variant(path, arguments.parse_overrides(args.options), overrides, args.data)
    except InputError as error:
        raise InputError(f'Variant {name!r}: {error}') from error
