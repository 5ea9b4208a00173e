"""The ``mmgdpp`` command. Parsing arguments does not import torch."""

import argparse
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from mmgdpp import __version__
from mmgdpp.errors import DivergedError, InputError

from . import commands

_MMAGIC_PACKAGES = ('mmagic', 'mmcv', 'mmengine')


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. Invalid input, an I/O error or divergence exits with a one-line message.

    Args:
        argv: The arguments after the program name. Defaults to ``sys.argv[1:]``.
    """
    args = _build_parser().parse_args(argv)
    try:
        args.run_command(args)
    except (InputError, DivergedError, OSError) as error:
        sys.exit(f'mmgdpp: error: {_replace_parameters_with_flags(str(error), args.parser)}')
    except ImportError as error:
        if (error.name or '').partition('.')[0] in _MMAGIC_PACKAGES and not error.path:
            sys.exit(
                f'mmgdpp: error: this command needs MMagic, and {error.name} is not installed. '
                'Install mmgdpp with its dependencies (pip install . in a clone). Without them, '
                'eval reads images, arrays and exported generators, but no checkpoint.'
            )
        if error.name != 'cv2' or not error.path:  # Only a failed dynamic link has both.
            raise
        sys.exit(
            f'mmgdpp: error: OpenCV cannot load a system library ({error}). '
            'On Debian or Ubuntu, run: apt-get install libgl1 libglib2.0-0 libxcb1'
        )


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser('mmgdpp', description='GDPP and LD-GAN for MMagic.')
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar='COMMAND')
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        command = import_module(f'{commands.__name__}.{name}')
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run_command=command.run_command, parser=subparser)
    return parser


def _replace_parameters_with_flags(message: str, parser: argparse.ArgumentParser) -> str:
    """Replace each backquoted parameter name with the flag whose ``dest`` it is."""
    flags = {a.dest: a.option_strings[0] for a in parser._actions if a.option_strings}
    return re.sub(r'`(\w+)`', lambda match: flags.get(match[1], match[0]), message)
