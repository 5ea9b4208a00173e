"""The real kernel of GDPP on pretrained features, read from a dataset and cached by content."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from mmengine import print_log
from torch import Tensor

from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel
from mmgdpp.datasets.base import AnyDataset, fetch_batch, select_real_indices
from mmgdpp.utils.disk_cache import load_or_compute
from mmgdpp.utils.seeding import use_stream_seed

MAX_REAL_IMAGES = 10_000
_MIN_CROPS = 1024  # A smaller dataset is read up to _MAX_PASSES times, with different crops.
_MAX_PASSES = 4
_BATCH_SIZE = 32
_CACHE_VERSION = 1  # Increment when the moments of the same inputs change.


@dataclass
class RealImages:
    """The real images that a generator is compared with.

    Attributes:
        dataset: The training dataset. At most ``MAX_REAL_IMAGES`` of its images are used.
        size: The height and width of the generated images, which change while PGGAN grows.
        flip: Whether training flips images horizontally at random.
    """

    dataset: AnyDataset
    size: tuple[int, ...]
    flip: bool

    def compute_digest(self, kernel: PretrainedKernel) -> str:
        """Hash the pixels and everything else that determines the moments under ``kernel``."""
        network_digest = kernel.network.compute_digest()
        settings = (_CACHE_VERSION, self.size, self.flip, network_digest, kernel.pixel_stages)
        digest = hashlib.sha256(repr(settings).encode())
        with use_stream_seed(0, 'real_kernel'):
            for samples in self._read_batches():
                digest.update(repr(samples.shape).encode() + samples.numpy().tobytes())
        return digest.hexdigest()

    def load_moments(
        self, kernel: PretrainedKernel, digest: str, device: torch.device
    ) -> list[Tensor]:
        """Return the moments under ``kernel``, from the cache entry ``digest`` if it is intact.

        The result does not depend on the run's seed, and the random state is unchanged.
        """
        # The crops depend on the device type's random number generator.
        key = f'{digest} {device.type}'
        return load_or_compute('kernels', key, lambda: self._compute_moments(kernel, device))

    def _compute_moments(self, kernel: PretrainedKernel, device: torch.device) -> list[Tensor]:
        image_count = min(len(self.dataset), MAX_REAL_IMAGES)
        print_log(
            f'GDPP: computing the kernel of {image_count:,} real images at '
            f'{self.size[1]}x{self.size[0]}. It is cached for later runs.',
            'current',
        )
        pass_count = min(_MAX_PASSES, -(-_MIN_CROPS // image_count))
        with use_stream_seed(0, 'real_kernel'):
            return kernel.compute_moments(
                self._convert_to_images(samples.to(device))
                for _ in range(pass_count)
                for samples in self._read_batches()
            )

    def _read_batches(self) -> Iterator[Tensor]:
        indices = np.sort(select_real_indices(self.dataset, MAX_REAL_IMAGES))
        for start in range(0, len(indices), _BATCH_SIZE):
            yield fetch_batch(self.dataset, indices[start : start + _BATCH_SIZE]).samples

    def _convert_to_images(self, samples: Tensor) -> Tensor:
        images = F.interpolate(samples / 127.5 - 1, self.size, mode='area')
        if not self.flip:
            return images
        is_flipped = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
        return images.flip(3).where(is_flipped, images)
