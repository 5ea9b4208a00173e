import numpy as np
import pytest

from mmgdpp import datasets


@pytest.mark.parametrize('inner', ['', 'MNIST', 'MNIST/raw'])
def test_data_root_accepts_each_layout_level(inner, published):
    assert datasets.MNISTImages(published / inner).read(np.arange(2)).shape == (2, 1, 32, 32)
