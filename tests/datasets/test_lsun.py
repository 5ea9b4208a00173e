import numpy as np
from sample_data import make_image

from mmgdpp import datasets


def test_published_layout_is_read(published):
    dataset = datasets.LSUNImages(published, ['tower', 'bridge'], size=72)
    batch = datasets.fetch_batch(dataset, np.array([1, 10]))
    assert batch.labels.tolist() == [0, 1]
    expected = np.asarray(make_image(10, (96, 72)))[:, 12:84].astype(int)
    assert np.abs(batch.samples[1].permute(1, 2, 0).numpy() - expected).mean() < 3
