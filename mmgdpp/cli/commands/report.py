"""Write an HTML report on one or more runs, or on a comparison."""

import argparse
from pathlib import Path

from mmgdpp.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('work_dirs', nargs='+', type=Path, metavar='WORK_DIR')
    parser.add_argument('--out', type=Path, required=True, metavar='FILE.html')
    arguments.add_overwrite_argument(parser)


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp.report import write_report

    print(*write_report(args.work_dirs, args.out, args.overwrite), f'Wrote {args.out}', sep='\n')
