import shutil

import numpy as np
import pytest
import torch

from mmgdpp.datasets import ImageFolder
from mmgdpp.errors import InputError
from mmgdpp.evaluation import prefetch


def test_workers_keep_order_random_state_and_errors(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(prefetch, 'get_worker_count', lambda _: 2)
    indices = np.random.default_rng(0).permutation(48)
    batches, state = prefetch.split_indices(indices, 10), torch.get_rng_state()
    actual = torch.cat(list(prefetch.iter_sample_batches(ImageFolder(photos, 8), batches)))
    assert torch.equal(actual, ImageFolder(photos, 8).read(indices))
    assert torch.equal(torch.get_rng_state(), state)
    (shutil.copytree(photos, tmp_path / 'data') / 'owls/03.png').write_text('corrupt')
    with pytest.raises(InputError, match=r'^Cannot read the image .*03\.png'):
        list(prefetch.iter_sample_batches(ImageFolder(tmp_path / 'data', 8), batches))
