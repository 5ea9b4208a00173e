import torch

from mmgdpp import datasets


def test_shares_subsample_classes():
    counts = torch.bincount(datasets.Digits(shares=[1, 0.5, 0] + [1] * 7).labels)
    assert counts[:3].tolist() == [178, 91, 0]
