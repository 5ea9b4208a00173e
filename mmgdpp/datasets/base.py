"""The batch type, the base class of mmgdpp's datasets, and batch reads from any dataset."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from mmgdpp.datasets.checksums import checksum_bytes
from mmgdpp.datasets.mmagic_datasets import MMagicDataset, get_sample_info, load_item
from mmgdpp.errors import InputError

if TYPE_CHECKING:
    from mmagic.structures import DataSample


@dataclass
class Batch:
    """A batch of samples and their labels.

    Attributes:
        samples: uint8 RGB or grayscale images ``[B, C, H, W]``, or float points ``[B, D]``.
        labels: Class indices ``[B]``, or None.
    """

    samples: Tensor
    labels: Tensor | None = None

    def __len__(self) -> int:
        return len(self.samples)

    @classmethod
    def stack(cls, items: Sequence['DataSample']) -> 'Batch':
        """Stack the data samples that an MMagic pipeline produced, converting BGR to RGB.

        Raises:
            InputError: The images differ in size.
        """
        if error := find_size_error(items):
            raise error
        samples = torch.stack([item.gt_img for item in items])
        if str(items[0].get('gt_channel_order')).upper() != 'RGB':
            samples = swap_red_blue(samples)
        if 'gt_label' not in items[0]:
            return cls(samples)
        return cls(samples, torch.cat([item.gt_label.label for item in items]))


def find_size_error(items: Sequence['DataSample'], side: int | None = None) -> InputError | None:
    """Return an error for an image whose size is not ``side``, by default the most common one."""
    sizes = [tuple(item.gt_img.shape[1:]) for item in items]
    expected_size = (side, side) if side else statistics.mode(sizes)
    for item, size in zip(items, sizes, strict=True):
        if size != expected_size:
            return InputError(
                f'{item.get("gt_path", "An image")} has size {list(size)} after its '
                f"dataset's pipeline, expected {list(expected_size)}. Resize the images, or use "
                'one of the *_folder.py configs.'
            )
    return None


def swap_red_blue(samples: Tensor) -> Tensor:
    """Convert ``[B, 3, H, W]`` between RGB and BGR. Other shapes are returned unchanged."""
    return samples.flip(1) if samples.ndim == 4 and samples.shape[1] == 3 else samples


class BatchDataset(Dataset, ABC):
    """A dataset that reads a whole batch in one call.

    Attributes:
        classes: The name of each class index; empty if the data has no labels.
        labels: The class index of each sample, ``[N]``, or None.
        root: The directory or archive that the data comes from, or None.
        has_photographs: False for digits and points, which need no pretrained features.
    """

    classes: Sequence[str] = ()
    labels: Tensor | None = None
    root: Path | None = None
    has_photographs = True

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of samples."""

    @abstractmethod
    def read(self, indices: np.ndarray) -> Tensor:
        """Return the samples at ``indices``, in the format of ``Batch.samples``."""

    @classmethod
    def get_roots(cls, cfg: Mapping[str, Any]) -> list[Path]:
        """Return the directories or archives that the dataset config ``cfg`` reads."""
        return [Path(cfg['data_root']).expanduser()] if cfg.get('data_root') else []

    def get_sample_name(self, index: int) -> str:
        """Return an identifier of a sample that does not depend on ``root``."""
        return str(index)

    def read_source_bytes(self, index: int) -> bytes:
        """Return bytes that identify a sample's content, independent of the output size."""
        return self.read(np.array([index])).numpy().tobytes()

    def compute_checksums(self) -> np.ndarray:
        """Return a checksum of each sample's whole content, independent of the output size."""
        return np.array([checksum_bytes(self.read_source_bytes(i)) for i in range(len(self))])

    def describe(self) -> list[str]:
        """Return the lines that the start-up summary shows about how samples are prepared."""
        return []

    def get_class_names(self) -> list[str]:
        """Return the class names for a conditional model.

        Raises:
            InputError: The data has fewer than two classes.
        """
        if len(self.classes) < 2:
            raise InputError(
                f'{self.root or type(self).__name__} has fewer than two classes. '
                'Use labeled data or an unconditional config.'
            )
        return list(self.classes)

    def full_init(self) -> None:
        """Validate the data before training. MMEngine calls this for each data loader."""

    @property
    def metainfo(self) -> dict[str, list[str]]:
        """The metadata that MMEngine passes to metrics and visualizers."""
        return {'classes': list(self.classes)}

    def __getitem__(self, index: int) -> dict[str, Any]:
        """Return one sample in MMagic's format, for MMagic's loops and preprocessors."""
        from mmagic.structures import DataSample

        item = DataSample(gt_img=swap_red_blue(self.read(np.array([index])))[0])
        if self.labels is not None:
            item.set_gt_label(int(self.labels[index]))
        return {'inputs': {}, 'data_samples': item}


AnyDataset = BatchDataset | MMagicDataset


def require_data_root(data_root: str | Path | None, description: str) -> Path:
    """Return ``data_root`` as a path, or raise ``InputError`` asking for ``description``."""
    if not data_root:
        raise InputError(f'This config needs {description}. Pass `data`, or set data_root.')
    return Path(data_root).expanduser()


def list_class_names(dataset: object) -> list[str]:
    """Return the class names in a dataset's ``metainfo``, or ``[]`` if it has none."""
    return list(getattr(dataset, 'metainfo', {}).get('classes') or ())


def get_labels(dataset: AnyDataset) -> np.ndarray | None:
    """Return the class index of each sample, ``[N]``, if that needs no image to be loaded."""
    if isinstance(dataset, BatchDataset):
        return None if dataset.labels is None else dataset.labels.numpy()
    labels = []
    for index in range(len(dataset)):
        label = np.asarray(get_sample_info(dataset, index).get('gt_label'))
        if label.size != 1 or label.dtype.kind not in 'iu':
            return None
        labels.append(label.item())
    return np.array(labels, np.int64)


def fetch_batch(dataset: AnyDataset, indices: np.ndarray) -> Batch:
    """Read the samples at ``indices`` from an mmgdpp or MMagic dataset.

    Raises:
        InputError: An image is missing or corrupt.
    """
    if isinstance(dataset, BatchDataset):
        labels = None if dataset.labels is None else dataset.labels[indices]
        return Batch(dataset.read(indices), labels)
    return Batch.stack([load_item(dataset, int(index))['data_samples'] for index in indices])


def select_real_indices(dataset: AnyDataset, count: int, classes: Sequence[int] = ()) -> np.ndarray:
    """Return a fixed random subset of at most ``count`` indices, within ``classes`` if given."""
    candidates = np.arange(len(dataset))
    if classes and isinstance(dataset, BatchDataset) and dataset.labels is not None:
        candidates = candidates[np.isin(dataset.labels.numpy(), classes)]
    return np.random.default_rng(0).choice(candidates, min(count, len(candidates)), replace=False)
