"""Train a config and write WORK_DIR/final.pth."""

import argparse
import shlex
from pathlib import Path

from mmgdpp.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    parser.add_argument('--work-dir', help='the directory for logs and checkpoints')
    parser.add_argument('--resume', action='store_true', help='continue from the latest checkpoint')
    parser.add_argument('--seed', type=arguments.parse_seed, metavar='N', help='the random seed')
    parser.add_argument(
        '--dry-run', action='store_true', help='check and print the resolved config; write nothing'
    )
    arguments.add_training_arguments(parser)
    arguments.add_launcher_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp import plugin
    from mmgdpp.apis.train import resolve_training_config
    from mmgdpp.engine.run_identity import get_stored_config
    from mmgdpp.engine.runner import resolve_run_settings
    from mmgdpp.utils.config_text import format_config
    from mmgdpp.utils.work_dir import FINAL_NAME

    options = arguments.parse_overrides(args.options)
    cfg = plugin.load_config(args.config, options, args.data)
    seed = options.get('randomness.seed') if args.seed is None else args.seed
    flags = (
        args.work_dir,
        args.resume,
        args.max_iters,
        seed,
        args.amp,
        args.launcher,
        args.max_seconds,
    )
    if args.dry_run:
        resolve_run_settings(cfg := resolve_training_config(cfg, *flags))
        print(format_config(get_stored_config(cfg)), end='')
        return
    runner = plugin.train(cfg, *flags)
    work_dir = Path(runner.cfg.work_dir)
    if runner.rank == 0 and (work_dir / FINAL_NAME).exists():
        print('Next:')
        for command in (
            ['sample', work_dir / FINAL_NAME, '--out', work_dir / 'grid.png'],
            ['report', work_dir, '--out', work_dir / 'report.html'],
            ['export', work_dir / FINAL_NAME, '--out', work_dir / 'generator.pt2'],
        ):
            print('  mmgdpp', shlex.join(map(str, command)))
