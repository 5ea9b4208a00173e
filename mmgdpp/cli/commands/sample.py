"""Generate samples or an interpolation from a checkpoint."""

import argparse

from mmgdpp.cli import arguments, checkpoint_arguments
from mmgdpp.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--out',
        required=True,
        help='a .png grid, a .npy array, an .npz archive with labels, or a directory; '
        'with --interpolate, a .gif or .webp file',
    )
    parser.add_argument(
        '-n',
        dest='count',
        type=int,
        help='the number of samples (default: 64), or of keyframes with --interpolate (default: 8)',
    )
    parser.add_argument(
        '--seed', type=arguments.parse_seed, default=0, metavar='N', help='the noise seed'
    )
    parser.add_argument('--label', help='a class name or index, for a conditional model')
    parser.add_argument(
        '--interpolate', action='store_true', help='write a looping animation through the samples'
    )
    parser.add_argument(
        '--frames', type=int, metavar='N', help='frames per keyframe of an animation (default: 25)'
    )
    checkpoint_arguments.add_generator_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    if args.frames is not None and not args.interpolate:
        raise InputError('`frames` needs `interpolate`.')
    from mmgdpp import plugin

    model = checkpoint_arguments.load_model(args)
    count = (8 if args.interpolate else 64) if args.count is None else args.count
    options = (args.out, args.seed, args.label, args.truncation)
    if args.interpolate:
        frames = 25 if args.frames is None else args.frames
        plugin.write_interpolation(model, count, *options, frames, args.overwrite)
        print(f'Wrote {count * frames} frames to {args.out}')
    else:
        count = plugin.sample(model, count, *options, args.overwrite)
        print(f'Wrote {count} samples to {args.out}')
