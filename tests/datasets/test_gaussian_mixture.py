import numpy as np
import pytest
import torch

from mmgdpp import datasets


def test_rarest_sets_the_mode_frequencies():
    dataset = datasets.GaussianMixture('grid', 200_000, rarest=0.01)
    nearest = torch.cdist(dataset.read(np.arange(200_000)), dataset.mixture.means).argmin(1)
    counts = torch.bincount(nearest)
    assert counts[-1] / counts[0] == pytest.approx(0.01, rel=0.2)
