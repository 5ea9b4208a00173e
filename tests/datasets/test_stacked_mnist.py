import numpy as np

from mmgdpp import datasets


def test_label_encodes_channel_digits(published):
    stacked = datasets.StackedMNIST(published, length=20000)
    digits = {
        image.numpy().tobytes(): int(y)
        for image, y in zip(stacked.digits.images, stacked.digits.labels, strict=True)
    }
    batch = datasets.fetch_batch(stacked, np.arange(20))
    for image, label in zip(batch.samples, batch.labels, strict=True):
        assert ''.join(str(digits[channel.numpy().tobytes()]) for channel in image) == f'{label:03}'
    assert len(stacked.labels.unique()) == 1000
