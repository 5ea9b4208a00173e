"""The real kernel of GDPP on pretrained features, read from a dataset and cached by content."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from mmengine import print_log
from torch import Tensor

from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel
from mmgdpp.core.gdpp.real_statistics import RealStatistics
from mmgdpp.datasets.base import AnyDataset, Batch, fetch_batch, get_labels, select_real_indices
from mmgdpp.errors import InputError
from mmgdpp.evaluation.prefetch import split_indices
from mmgdpp.utils.disk_cache import load_or_compute
from mmgdpp.utils.seeding import use_stream_seed

MAX_REAL_IMAGES = 10_000
_MIN_CROPS = 1024  # A smaller dataset is read up to _MAX_PASSES times, with different crops.
_MAX_PASSES = 4
_MIN_CLASS_CROPS = 32
_BATCH_SIZE = 32
_CACHE_VERSION = 1  # Increment when the moments of the same inputs change.


@dataclass
class RealImages:
    """The real images that a generator is compared with.

    Attributes:
        dataset: The training dataset. At most ``MAX_REAL_IMAGES`` of its images are used.
        size: The height and width of the generated images, which change while PGGAN grows.
        flip: Whether training flips images horizontally at random.
        classes: The classes that a conditional model generates.
    """

    dataset: AnyDataset
    size: tuple[int, ...]
    flip: bool
    classes: Sequence[int] = ()

    def compute_digest(self, kernel: PretrainedKernel) -> str:
        """Hash the pixels and everything else that determines the statistics under ``kernel``."""
        network_digest = kernel.network.compute_digest()
        settings = (_CACHE_VERSION, self.size, self.flip, network_digest, kernel.pixel_stages)
        digest = hashlib.sha256(repr(settings).encode())
        if kernel.is_clustered:
            digest.update(f'{kernel.num_classes} clusters'.encode())
        with use_stream_seed(0, 'real_kernel'):
            for batch in self._read_batches():
                digest.update(repr(batch.samples.shape).encode() + batch.samples.numpy().tobytes())
                if self.classes:
                    digest.update(
                        repr((kernel.num_classes, _require_labels(batch).tolist())).encode()
                    )
        return digest.hexdigest()

    def load_statistics(
        self, kernel: PretrainedKernel, digest: str, device: torch.device
    ) -> RealStatistics:
        """Return the statistics under ``kernel``, from the cache entry ``digest`` if it is intact.

        The result does not depend on the run's seed, and the random state is unchanged.
        """
        # The crops depend on the device type's random number generator.
        key = f'{digest} {device.type} statistics'
        return load_or_compute('kernels', key, lambda: self._compute_statistics(kernel, device))

    def _compute_statistics(self, kernel: PretrainedKernel, device: torch.device) -> RealStatistics:
        distinct_indices = np.unique(self._indices)
        print_log(
            f'GDPP: computing the kernel of {len(distinct_indices):,} real images at '
            f'{self.size[1]}x{self.size[0]}. It is cached for later runs.',
            'current',
        )
        pass_count = min(_MAX_PASSES, -(-_MIN_CROPS // len(self._indices)))
        with use_stream_seed(0, 'real_kernel'):
            statistics = kernel.compute_statistics(
                (
                    self._convert_to_images(batch.samples.to(device)),
                    _require_labels(batch) if self.classes else None,
                )
                for _ in range(pass_count)
                for batch in self._read_batches()
            )
        if self.classes and (labels := get_labels(self.dataset)) is not None:
            sizes = np.bincount(labels[distinct_indices], minlength=kernel.num_classes)
            statistics['class_sizes'] = [torch.from_numpy(sizes).double()]
        return statistics

    @cached_property
    def _indices(self) -> np.ndarray:
        """With classes, equally many of each: a rare class's images repeat, with other crops."""
        labels = get_labels(self.dataset) if self.classes else None
        if labels is None:
            return np.sort(select_real_indices(self.dataset, MAX_REAL_IMAGES))
        count = max(min(len(labels), MAX_REAL_IMAGES) // len(self.classes), _MIN_CLASS_CROPS)
        order = np.random.default_rng(0).permutation(len(labels))
        members = (order[labels[order] == label] for label in self.classes)
        return np.sort(np.concatenate([np.resize(x, count) for x in members if len(x)]))

    def _read_batches(self) -> Iterator[Batch]:
        for indices in split_indices(self._indices, _BATCH_SIZE):
            yield fetch_batch(self.dataset, indices)

    def _convert_to_images(self, samples: Tensor) -> Tensor:
        images = F.interpolate(samples / 127.5 - 1, self.size, mode='area')
        if not self.flip:
            return images
        is_flipped = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
        return images.flip(3).where(is_flipped, images)


def _require_labels(batch: Batch) -> Tensor:
    if batch.labels is None:
        raise InputError('The model is conditional, but train_dataloader.dataset has no labels.')
    return batch.labels
