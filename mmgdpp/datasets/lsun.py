"""LSUN in its published LMDB format."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.base import BatchDataset, require_data_root
from mmgdpp.datasets.checksums import checksum_bytes
from mmgdpp.datasets.image_io import decode_image, report_decoding_errors
from mmgdpp.errors import InputError

_DEFAULT_SCENES = ('bedroom',)


@cache
def _open_database(path: Path) -> lmdb.Environment:
    # LMDB allows one handle per process. Read-only and unlocked, it is only a memory map.
    return lmdb.open(str(path), readonly=True, lock=False, readahead=False, max_spare_txns=0)


def _get_database_paths(root: Path, scenes: Sequence[str], split: str) -> list[Path]:
    return [root.resolve() / f'{scene}_{split}_lmdb' for scene in scenes]


class LSUNImages(BatchDataset):
    """LSUN scenes, labeled by scene.

    torchvision's reader is not used, because it unpickles a key list from the working directory.

    Args:
        data_root: The directory that contains ``<scene>_<split>_lmdb``.
        scenes: The scenes to read, in label order.
        split: ``'train'`` or ``'val'``.
        size: The image side in pixels.
    """

    labels: Tensor

    def __init__(
        self,
        data_root: str | None = None,
        scenes: Sequence[str] = _DEFAULT_SCENES,
        split: str = 'train',
        size: int = 64,
    ) -> None:
        description = "the directory that contains LSUN's *_lmdb directories"
        self.root = require_data_root(data_root, description)
        self.classes, self.size = scenes, size
        self._paths = _get_database_paths(self.root, scenes, split)
        scene_keys = []
        for path in self._paths:
            if not (path / 'data.mdb').is_file():
                raise InputError(f'{path / "data.mdb"} is missing. Set `data` to {description}.')
            try:
                with _open_database(path).begin() as transaction:
                    scene_keys.append(np.array(list(transaction.cursor().iternext(values=False))))
            except lmdb.Error as error:
                raise InputError(f'Cannot read the database {error}. Download it again.') from None
        self._keys = np.concatenate(scene_keys)
        self.labels = torch.repeat_interleave(torch.tensor([len(keys) for keys in scene_keys]))

    @classmethod
    def get_roots(cls, cfg: Mapping[str, Any]) -> list[Path]:
        scenes, split = cfg.get('scenes', _DEFAULT_SCENES), cfg.get('split', 'train')
        roots = super().get_roots(cfg)
        return [path for root in roots for path in _get_database_paths(root, scenes, split)]

    def __len__(self) -> int:
        return len(self._keys)

    def read(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(np.stack([self._decode_image(index) for index in indices]))

    def get_sample_name(self, index: int) -> str:
        return self._keys[index].decode()

    def read_source_bytes(self, index: int) -> bytes:
        with _open_database(self._paths[self.labels[index]]).begin() as transaction:
            return transaction.get(self._keys[index]) or b''

    def compute_checksums(self) -> np.ndarray:
        # LSUN publishes each image under a unique key, and a scene takes tens of gigabytes.
        return np.array([checksum_bytes(key) for key in self._keys.tolist()])

    def _decode_image(self, index: int) -> np.ndarray:
        name = f'{self._paths[self.labels[index]]}, key {self.get_sample_name(index)}'
        with report_decoding_errors(name):
            return decode_image(io.BytesIO(self.read_source_bytes(index)), (self.size, self.size))
