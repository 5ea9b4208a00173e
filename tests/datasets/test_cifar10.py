import numpy as np
from sample_data import make_image

from mmgdpp import datasets


def test_published_layout_is_read(published, any_cifar_files):
    batch = datasets.fetch_batch(datasets.CIFAR10Images(published, train=False), np.array([3]))
    assert (
        batch.samples[0].permute(1, 2, 0).numpy() == make_image(53, (32, 32), (127, 0, 0))
    ).all()
