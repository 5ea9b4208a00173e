"""The configs and the image files that the benchmarks share."""

import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Self

import numpy as np
import torch
from mmengine import Config
from PIL import Image

from mmgdpp import plugin

_TRAINING_IMAGE_COUNT = 256
_WRITER_COUNT = 12
_TRAINING_ONLY_OPTIONS = {
    'log_level': 'ERROR',
    **dict.fromkeys(('default_hooks.snapshot', 'default_hooks.checkpoint', 'visualizer')),
    **dict.fromkeys(('val_cfg', 'val_dataloader', 'val_evaluator')),
}


@dataclass(frozen=True)
class Workload:
    """A shipped config, without validation, snapshots and checkpoints.

    Attributes:
        name: The config's path under ``configs/gdpp/``, without the suffix.
        options: Overrides by dotted key.
        steps: The timed steps. The default ones follow all graph captures, and measure GDPP's
            weight once, as every 100 steps of a long run do.
    """

    name: str
    options: Mapping[str, object] = field(default_factory=dict)
    steps: range = range(64, 164)

    def override(self, options: Mapping[str, object]) -> Self:
        """Return a copy with more overrides."""
        return replace(self, options={**self.options, **options})

    def load_config(self) -> Config:
        """Load the config. One that reads a directory gets random images."""
        options = {**_TRAINING_ONLY_OPTIONS, 'train_cfg.max_iters': self.steps.stop, **self.options}
        data_root = None
        if self.name.endswith('_folder'):
            size = int(str(options.get('size', 64)))
            data_root = write_random_images('training', _TRAINING_IMAGE_COUNT, size)
        return plugin.load_config(f'mmgdpp::gdpp/{self.name}.py', options, data_root)


def read_clock() -> float:
    """Synchronize with the device and return ``time.perf_counter()``."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def write_random_images(name: str, count: int, size: int) -> str:
    """Write noise images as PNG files in the current directory, once, and return their path."""
    directory = Path(f'{name}-{size}').resolve()
    if not directory.exists():
        directory.mkdir()
        with ProcessPoolExecutor(_WRITER_COUNT, get_context('fork')) as pool:
            list(pool.map(partial(_write_image, directory, size), range(count), chunksize=64))
    return str(directory)


def _write_image(directory: Path, size: int, index: int) -> None:
    generator = np.random.default_rng([index, *directory.name.encode()])
    pixels = generator.integers(256, size=(size, size, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(directory / f'{index}.png')
