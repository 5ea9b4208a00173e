"""A checkpoint as an input of ``mmgdpp eval``. Unlike the other inputs, it needs MMagic."""

from pathlib import Path

import numpy as np
from torch import Tensor

from mmgdpp.apis.inference import load_model
from mmgdpp.evaluation.sources import GeneratorSource
from mmgdpp.models.conditioning import get_class_names, get_generated_classes
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.seeding import CHUNK_SIZE


class CheckpointSource(GeneratorSource):
    """The samples that ``mmgdpp sample`` draws from the checkpoint ``path`` with ``seed``."""

    def __init__(self, path: str | Path, seed: int) -> None:
        self._sampler = sampler = Sampler(load_model(path), seed=seed)
        dtype = np.dtype(np.uint8 if len(sampler.shape) == 3 else np.float32)
        super().__init__(Path(path), (CHUNK_SIZE, *sampler.shape), dtype)
        self.classes = get_class_names(sampler.model)
        self.generated_classes = get_generated_classes(sampler.model)

    def draw_chunk(self, chunk_index: int) -> np.ndarray:
        start = chunk_index * CHUNK_SIZE
        return self._sampler.draw_chunk(start, min(start + CHUNK_SIZE, len(self))).samples.numpy()

    def draw_labels(self, count: int) -> Tensor | None:
        labels = self._sampler.draw_inputs(count)[1] if self._sampler.classes else None
        return None if labels is None else labels.cpu()
