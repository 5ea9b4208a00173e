"""Write an HTML report on one or more runs, or on a comparison."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('work_dirs', nargs='+', type=Path, metavar='WORK_DIR')
    parser.add_argument('--out', type=Path, required=True, metavar='FILE.html')


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp.report import write_report

    print(*write_report(args.work_dirs, args.out), f'Wrote {args.out}', sep='\n')
