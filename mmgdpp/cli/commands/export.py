"""Export a checkpoint's generator as ONNX, a torch.export program or safetensors."""

import argparse

from mmgdpp.cli import checkpoint_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--out', required=True, help='an .onnx, .pt2 or .safetensors file')
    checkpoint_arguments.add_generator_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    from mmgdpp import plugin

    model = checkpoint_arguments.load_model(args)
    description = plugin.export_generator(model, args.out, args.truncation, args.overwrite)
    label = ' and label [N]' if description['generated_classes'] else ''
    shape = ', '.join(map(str, description['sample_shape']))
    print(f'Wrote {args.out}: noise [N, {description["noise_size"]}]{label} to [N, {shape}]')
