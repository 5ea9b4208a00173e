"""Samples of a Gaussian mixture as a dataset."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mmgdpp.core.constraints import PositiveInt
from mmgdpp.datasets.base import BatchDataset
from mmgdpp.datasets.checksums import checksum_bytes
from mmgdpp.datasets.mixtures import build_mixture
from mmgdpp.errors import InputError


class GaussianMixture(BatchDataset):
    """A fixed sample of the ring, the grid or the 1200-D mixture. It has no labels.

    Args:
        name: ``'ring'``, ``'grid'`` or ``'1200d'``.
        length: The number of points.
        rarest: The probability of the last mode relative to the first, in (0, 1].
    """

    has_photographs = False

    def __init__(self, name: str, length: PositiveInt = 1_000_000, rarest: float = 1.0) -> None:
        if not 0 < rarest <= 1:
            raise InputError(f'rarest must be in (0, 1], got {rarest}.')
        self.mixture = build_mixture(name)
        self.probabilities = self.mixture.get_probabilities(rarest)
        self.length = length
        self._definition = f'{name} {float(rarest)}'

    @cached_property
    def _points(self) -> np.ndarray:
        generator = torch.Generator().manual_seed(0)
        modes = torch.multinomial(self.probabilities, self.length, True, generator=generator)
        return self.mixture.sample(modes, generator).numpy()

    def __len__(self) -> int:
        return self.length

    def read(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(self._points[indices])

    def read_source_bytes(self, index: int) -> bytes:
        # The last bits of the points depend on the platform, so identify the distribution.
        return self._definition.encode()

    def compute_checksums(self) -> np.ndarray:
        return np.full(self.length, checksum_bytes(self.read_source_bytes(0)))
