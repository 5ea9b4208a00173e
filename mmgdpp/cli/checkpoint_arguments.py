"""Arguments of the commands that run a checkpoint's generator."""

import argparse
from typing import TYPE_CHECKING

from mmgdpp.cli import arguments
from mmgdpp.errors import InputError

if TYPE_CHECKING:
    from torch import nn


def add_generator_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the checkpoint, ``--truncation``, ``--overwrite`` and the config's arguments."""
    parser.add_argument('checkpoint', help='a checkpoint file or URL')
    parser.add_argument(
        '--truncation',
        type=float,
        default=1.0,
        metavar='T',
        help='from 0 to 1; lower values give more typical, less diverse samples (default: 1)',
    )
    arguments.add_overwrite_argument(parser)
    parser.add_argument(
        '--config', dest='cfg', metavar='CONFIG', help='required only for custom model classes'
    )
    arguments.add_override_argument(parser)


def load_model(args: argparse.Namespace) -> 'nn.Module':
    """Load the model that the arguments of ``add_generator_arguments`` name."""
    if args.options and not args.cfg:
        raise InputError('--cfg-options needs --config: a stored config cannot be overridden.')
    from mmgdpp import plugin

    cfg = args.cfg and plugin.load_config(args.cfg, arguments.parse_overrides(args.options))
    return plugin.load_model(args.checkpoint, cfg)
