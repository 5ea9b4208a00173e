from itertools import islice

import pytest
import torch

from mmgdpp.datasets import ImageFolder, device_dataset
from mmgdpp.datasets.stream import stream_batches


@pytest.mark.parametrize('device', ['cpu', pytest.param('cuda', marks=pytest.mark.gpu)])
def test_device_copy_gives_equal_batches(device, photos, monkeypatch):
    monkeypatch.setattr(device_dataset, '_CHUNK_SIZE', 20)
    dataset, device = ImageFolder(photos, 8), torch.device(device)
    copy = device_dataset.DeviceDataset(dataset, device)
    batches = device_dataset.upload_batches(stream_batches(copy, 10, 1, 0), device)
    for actual, expected in islice(zip(batches, stream_batches(dataset, 10, 1, 0), strict=True), 6):
        assert actual.samples.device.type == actual.labels.device.type == device.type
        assert torch.equal(actual.samples.cpu(), expected.samples)
        assert torch.equal(actual.labels.cpu(), expected.labels)
