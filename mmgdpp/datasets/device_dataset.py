"""Deliver batches to a GPU without making the host wait."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.base import Batch, BatchDataset

_CHUNK_SIZE = 1024


class DeviceDataset(BatchDataset):
    """A copy of a dataset's samples, in their stored dtype, on the training device.

    Args:
        dataset: The dataset to read in full.
        device: The device that holds the samples.
    """

    def __init__(self, dataset: BatchDataset, device: torch.device) -> None:
        first = dataset.read(np.arange(1))
        self._samples = first.new_empty(len(dataset), *first.shape[1:], device=device)
        for start in range(0, len(dataset), _CHUNK_SIZE):
            indices = np.arange(start, min(start + _CHUNK_SIZE, len(dataset)))
            self._samples[start : start + _CHUNK_SIZE] = dataset.read(indices)
        self.labels = dataset.labels

    def __len__(self) -> int:
        return len(self._samples)

    def read(self, indices: np.ndarray) -> Tensor:
        return self._samples[_upload(torch.from_numpy(indices), self._samples.device)]


def upload_batches(batches: Iterator, device: torch.device) -> Iterator:
    """Start each ``Batch``'s copy to ``device`` from pinned memory. Other items pass unchanged."""
    for batch in batches:
        if isinstance(batch, Batch):
            labels = None if batch.labels is None else _upload(batch.labels, device)
            batch = Batch(_upload(batch.samples, device), labels)
        yield batch


def _upload(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.device.type == device.type:
        return tensor
    return tensor.pin_memory().to(device, non_blocking=True)
