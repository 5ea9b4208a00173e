import runpy

import torch
from helpers import ROOT

EXAMPLE = ROOT / 'examples/ldgan_ring.py'


def test_short_run_moves_samples_toward_the_modes():
    example = runpy.run_path(str(EXAMPLE))
    noise = torch.randn(500, example['NOISE_SIZE'])
    initial_distance, trained_distance = (
        torch.cdist(example['train_generator'](steps)(noise), example['CENTERS']).amin(1).mean()
        for steps in (0, 200)
    )
    assert trained_distance < 0.7 * initial_distance


def test_measure_modes_counts_covered_modes():
    example = runpy.run_path(str(EXAMPLE))
    samples = torch.cat([example['CENTERS'][:4], torch.zeros(4, 2)])
    assert example['measure_modes'](samples) == (4, 0.5)
