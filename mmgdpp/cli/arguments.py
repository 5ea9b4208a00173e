"""Arguments that several commands share."""

import argparse
from collections.abc import Sequence
from typing import Any

from mmgdpp.errors import InputError


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of ``load_config``: the config, ``--data`` and ``--cfg-options``."""
    parser.add_argument('config', help='a file, or a name like mmgdpp::gdpp/dcgan-gdpp_digits.py')
    parser.add_argument('--data', metavar='PATH', help='the dataset directory')
    add_override_argument(parser)


def add_override_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--cfg-options``."""
    parser.add_argument(
        '--cfg-options',
        dest='options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='override config values, such as size=128 or default_hooks.gdpp=None',
    )


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``--max-iters``, ``--max-seconds`` and ``--amp``."""
    parser.add_argument('--max-iters', type=int, metavar='N', help='stop after N steps')
    parser.add_argument(
        '--max-seconds',
        type=float,
        metavar='S',
        help='train for S seconds, without validation, and fit the learning rate schedule to them',
    )
    parser.add_argument(
        '--amp',
        nargs='?',
        const=True,
        metavar='bf16|fp16',
        help='use mixed precision; bf16 if the device supports it',
    )


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--overwrite``."""
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help='also replace a file that mmgdpp did not write, except a checkpoint or an input',
    )


def add_launcher_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``--launcher``, and the ``--local-rank`` that torch's launcher passes."""
    parser.add_argument(
        '--launcher',
        choices=['none', 'pytorch', 'slurm', 'mpi'],
        help='the distributed launcher (torchrun is detected automatically)',
    )
    parser.add_argument('--local-rank', '--local_rank', help=argparse.SUPPRESS)


def parse_seed(text: str) -> int:
    """Parse a seed in ``[0, 2**32)``."""
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f'must be an integer from 0 to {2**32 - 1}')
    return int(text)


def parse_overrides(pairs: Sequence[str]) -> dict[str, Any]:
    """Parse ``KEY=VALUE`` pairs with MMEngine's syntax for numbers, lists and None."""
    from mmengine import DictAction

    if malformed := [pair for pair in pairs if '=' not in pair]:
        raise InputError(f'Config overrides must be KEY=VALUE pairs, got {malformed[0]!r}.')
    namespace = argparse.Namespace(options=None)
    DictAction([], 'options')(None, namespace, pairs)
    return namespace.options
