"""List the configs that come with the package."""

import argparse
from itertools import groupby

from mmgdpp.errors import InputError
from mmgdpp.utils.shipped_configs import read_config_summaries


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'text', nargs='?', default='', help='list only configs whose name or summary contains this'
    )


def run_command(args: argparse.Namespace) -> None:
    summaries = read_config_summaries()
    names = [name for name in summaries if args.text.lower() in f'{name} {summaries[name]}'.lower()]
    if not names:
        raise InputError(f'No config matches {args.text!r}. Omit it to list all configs.')
    for _, group in groupby(names, lambda name: name.rpartition('/')[0]):
        directory_names = list(group)
        width = max(map(len, directory_names))
        for name in directory_names:
            print(f'{name:{width}}  {summaries[name]}')
