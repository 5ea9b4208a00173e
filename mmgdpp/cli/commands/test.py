"""Evaluate a checkpoint with a config's test metrics."""

import argparse

from mmgdpp.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    parser.add_argument('checkpoint', help='a checkpoint file or URL')
    parser.add_argument('--out', metavar='FILE.json', help='also write the metric values here')
    arguments.add_overwrite_argument(parser)
    parser.add_argument('--work-dir', help='the directory for the log')
    arguments.add_launcher_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp import plugin

    cfg = plugin.load_config(args.config, arguments.parse_overrides(args.options), args.data)
    plugin.evaluate(cfg, args.checkpoint, args.out, args.work_dir, args.launcher, args.overwrite)
