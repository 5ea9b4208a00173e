"""Run the benchmarks of docs/speed.md, on the GPU if one is available.

    python tools/benchmark.py [SECTION ...]

The implementations in a row are timed in interleaved rounds, after a warm-up. Each ratio is the
median over the rounds, with its quartiles. Run the benchmarks on an otherwise idle machine.
"""

import argparse
import platform

import torch
from benchmarks import (
    comparison,
    graphs,
    inputs,
    loop,
    losses,
    metrics,
    overhead,
    profiles,
    scaling,
)
from benchmarks.timing import DEVICE

SECTIONS = {
    'loss': losses.benchmark_gdpp_loss,
    'loss-grid': losses.benchmark_gdpp_loss_grid,
    'lda': losses.benchmark_lda_update,
    'overhead': overhead.benchmark_step_overhead,
    'loop': loop.benchmark_training_loop,
    'graph': graphs.benchmark_cuda_graph,
    'folder': inputs.benchmark_image_loading,
    'startup': inputs.benchmark_startup,
    'metrics': metrics.benchmark_metrics,
    'eval': metrics.benchmark_eval_memory,
    'scaling': scaling.benchmark_scaling,
    'comparison': comparison.benchmark_comparison,
    'profile': profiles.profile_operators,
}


def main() -> None:
    """Print the requested sections as Markdown tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('sections', nargs='*', metavar='|'.join(SECTIONS), help='default: all')
    parser.add_argument('--threads', type=int, default=1, help='CPU threads (default: 1)')
    args = parser.parse_args()
    if unknown_sections := set(args.sections) - set(SECTIONS):
        parser.error(
            f'unknown section {min(unknown_sections)!r}; choose from {", ".join(SECTIONS)}'
        )
    torch.set_num_threads(args.threads)
    device_name = torch.cuda.get_device_name() if DEVICE == 'cuda' else platform.machine()
    print(f'{device_name}, {args.threads} thread(s), torch {torch.__version__}')
    for name in args.sections or SECTIONS:
        print(f'\n## {name}\n')
        for index, row in enumerate(SECTIONS[name]()):
            if index == 0:
                print(f'| {" | ".join(row)} |\n{"|---" * len(row)}|')
            print(f'| {" | ".join(row.values())} |', flush=True)


if __name__ == '__main__':
    main()
