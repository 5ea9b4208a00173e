"""Score generated samples against real data, without a config."""

import argparse

from mmgdpp.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('generated', help='a directory, a .zip, a .npy array or a .pth checkpoint')
    parser.add_argument('real', help='a directory, a .zip or a .npy array')
    parser.add_argument('--out', metavar='FILE.json', help='also write the metric values here')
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
        help="a checkpoint's noise seed",
    )


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp.apis.eval import evaluate_samples

    names = ('features', 'measures', 'count', 'size', 'channels', 'input_size', 'weights', 'k')
    options = {name: getattr(args, name) for name in (*names, 'overwrite')}
    result = evaluate_samples(args.generated, args.real, args.out, seed=args.seed, **options)
    print(_format_table(result))


def _format_table(result: dict[str, float]) -> str:
    prefix = next(iter(result)).rpartition('/')[0]
    values = {key.rpartition('/')[2]: value for key, value in result.items()}
    rows = [(prefix, 'generated', 'held-out real')]
    for name, value in values.items():
        if not name.endswith(('_real', '_nums')):
            reference = values.get(f'{name}_real')
            rows.append((name, f'{value:.4g}', '' if reference is None else f'{reference:.4g}'))
    rows.append(('samples', prefix.rpartition('-')[2], str(values.get('held_out_nums', ''))))
    width = max(len(row[0]) for row in rows)
    lines = [f'{name:<{width}} {value:>11} {reference:>14}' for name, value, reference in rows]
    return '\n'.join([*lines, f'Compared with {values["real_nums"]:,} real samples.'])
