"""Score and diagnose generated samples against real data, without a config."""

import argparse

from mmgdpp.cli import arguments
from mmgdpp.utils import score_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'generated', help='as REAL, or a .pth checkpoint, or an exported .pt2 or .onnx generator'
    )
    parser.add_argument('real', help='a directory, a .zip, or a .npy or .npz array')
    parser.add_argument('--out', metavar='FILE.json', help='also write the metric values here')
    parser.add_argument(
        '--report',
        metavar='FILE.html',
        help='also show what is missing, overproduced, unrealistic or copied',
    )
    parser.add_argument(
        '--baseline', metavar='OTHER', help='as GENERATED: a generator to show beside it'
    )
    arguments.add_overwrite_argument(parser)
    parser.add_argument(
        '--features', help='dinov2 (the default for images), inception, pixels or a timm name'
    )
    parser.add_argument(
        '--measures',
        nargs='+',
        metavar='NAME',
        help='any of fid kid is precision recall density coverage vendi ndb near_copies',
    )
    parser.add_argument(
        '-n', dest='count', type=int, help='the maximum number of samples per side (default: all)'
    )
    parser.add_argument(
        '--size', type=int, help='the image size to compare at (default: the generated size)'
    )
    parser.add_argument('--channels', type=int, choices=[1, 3], help='compare in gray or RGB')
    for flag, description in (
        ('--value-range', 'black and white in inputs that are not 8-bit (default: inferred)'),
        ('--real-value-range', 'the same for REAL, if it differs'),
    ):
        parser.add_argument(flag, type=float, nargs=2, metavar=('LOW', 'HIGH'), help=description)
    parser.add_argument(
        '--ignore-suffixes', nargs='+', default=[], metavar='SUFFIX', help='skip such files'
    )
    parser.add_argument(
        '--ignore-labels', dest='per_class', action='store_false', help='omit the class measures'
    )
    parser.add_argument(
        '--input-size', type=int, metavar='SIZE', help="the feature extractor's input size"
    )
    parser.add_argument('--weights', metavar='FILE', help="the feature extractor's weights")
    parser.add_argument(
        '-k', type=int, default=5, help='the neighbor count of precision and recall (default: 5)'
    )
    parser.add_argument(
        '--seed',
        type=arguments.parse_seed,
        default=0,
        metavar='N',
        help="a generator's noise seed",
    )


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp.apis.eval import evaluate_samples

    options = {key: x for key, x in vars(args).items() if key not in ('run_command', 'parser')}
    scores = evaluate_samples(**options)
    record = scores.conditions[0]
    prefix = record['prefix']
    print(*score_tables.format_measure_table(scores, prefix), sep='\n')
    if class_lines := score_tables.format_class_table(scores, prefix):
        print('', *class_lines, '', sep='\n')
    print(f'Compared with {scores[f"{prefix}/real_nums"]:,} real samples.')
    print(score_tables.format_conditions(record))
