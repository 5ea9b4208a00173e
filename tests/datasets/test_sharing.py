import shutil

import numpy as np
import torch
from PIL import Image

from mmgdpp import datasets


def test_listing_and_cache_are_shared_within_a_run_only(photos, tmp_path):
    root, index = shutil.copytree(photos, tmp_path / 'data'), np.arange(1)
    with datasets.share_dataset_resources():
        first = datasets.ImageFolder(root, 8)
        original = first.read(index)
        Image.new('RGB', (8, 8)).save(root / 'cats/00.png')
        (root / 'owls/15.png').unlink()
        with datasets.share_dataset_resources():
            second = datasets.ImageFolder(root, 8)
        assert len(second) == 48 and torch.equal(second.read(index), original)
        larger = datasets.ImageFolder(root, 16)
        assert len(larger) == 48 and larger.read(index).shape == (1, 3, 16, 16)
    with datasets.share_dataset_resources():
        later = datasets.ImageFolder(root, 8)
    assert len(later) == 47 and not later.read(index).any()
