"""The base class of metrics that draw their own samples."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, cast

import numpy as np
import torch
from mmengine import MessageHub, print_log
from mmengine.evaluator import BaseMetric
from torch import Tensor, nn
from torch.utils.data import DataLoader

from mmgdpp.core.constraints import Seed
from mmgdpp.datasets.base import AnyDataset, Batch, fetch_batch, select_real_indices
from mmgdpp.errors import InputError
from mmgdpp.evaluation.chunks import map_chunks
from mmgdpp.models.conditioning import get_generated_classes
from mmgdpp.models.sampling import CHUNK_SIZE, Sampler
from mmgdpp.utils.checkpoint import to_serializable
from mmgdpp.utils.model_wrappers import unwrap_module
from mmgdpp.utils.seeding import use_stream_seed


class SampleMetric(BaseMetric):
    """Implements MMagic's metric interface; ``get_metric_sampler`` returns an empty list.

    The metric draws fixed samples in chunks and distributes the chunks over the ranks, so its
    values do not depend on the batch size or the number of ranks. Subclasses implement
    ``compute_values``, and optionally ``setup``.

    Args:
        fake_nums: The number of generated samples; -1 for the length of the dataset.
        sample_model: ``'ema'`` for the averaged generator if the model has one, or ``'orig'``.
        prefix: The prefix of the result's keys.
        seed: The seed of the samples.
        min_steps: During training, skip the metric before this step. If it is set, ``setup`` is
            deferred to the first evaluation, so that a shorter run loads nothing.

    Attributes:
        higher_is_better: The direction of each measure that has one, or one for all measures.
        skip_reason: Why an evaluation returned no values, or None.
    """

    SAMPLER_MODE = 'self-sampled'
    higher_is_better: ClassVar[Mapping[str, bool] | bool] = {}

    def __init__(
        self,
        fake_nums: int,
        sample_model: str = 'ema',
        prefix: str | None = None,
        seed: Seed = 0,
        min_steps: int = 0,
    ) -> None:
        if fake_nums < 2 and fake_nums != -1:
            raise InputError(
                f'{type(self).__name__}: fake_nums must be >= 2 or -1, got {fake_nums}.'
            )
        super().__init__(prefix=prefix)
        self.fake_nums, self.sample_model, self.seed = int(fake_nums), sample_model, seed
        self.min_steps, self._is_set_up = min_steps, False
        self.skip_reason: str | None = None
        self._message_hub = MessageHub.get_current_instance()

    def prepare(self, module: nn.Module, dataloader: DataLoader) -> None:
        """Store the model and the dataset, and check that the metric applies to them."""
        self.model = unwrap_module(module)
        self.dataset = cast(AnyDataset, dataloader.dataset)
        if self.fake_nums == -1:
            self.fake_nums = len(self.dataset)
        if (real_count := len(self.select_real_indices(2))) < 2:
            raise InputError(
                f'{type(self).__name__} needs at least 2 real samples, but val_dataloader or '
                f'test_dataloader has {real_count}. Add images to its dataset.'
            )
        Sampler(module).check_sample_shape(self.dataset, 'val_dataloader and test_dataloader')
        self._is_set_up = not self.min_steps
        if self._is_set_up:
            self.setup()

    def setup(self) -> None:
        """Load resources, and raise ``InputError`` if the metric does not apply."""

    def get_metric_sampler(self, *args: object) -> list:
        """Request no batches from the loop."""
        return []

    def process(self, data_batch: object, data_samples: Sequence[dict]) -> None:
        """Do nothing; the loop has no batches for this metric."""

    @abstractmethod
    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        """Compute the metric values, keyed without the prefix."""

    def compute_metrics(self, results: object = None) -> dict[str, float]:
        """Call ``compute_values`` with a fixed seed and without gradients."""
        with torch.no_grad(), use_stream_seed(self.seed, 'metric'):
            return self.compute_values(Sampler(self.model, self.sample_model, self.seed))

    def evaluate(self, size: int | None = None) -> dict[str, float]:
        """Return the metric values, keyed as ``prefix/name``."""
        if (step := self.get_training_step()) is not None and step < self.min_steps:
            self.skip_reason = (
                f'Validation skips {self.prefix} before step {self.min_steps}. Train longer, or '
                'score the checkpoint with `mmgdpp test`.'
            )
            print_log(self.skip_reason, 'current')
            return {}
        if not self._is_set_up:
            with use_stream_seed(self.seed, 'metric'):
                self.setup()
            self._is_set_up = True
        values = self.compute_metrics()
        return {f'{self.prefix}/{name}': to_serializable(value) for name, value in values.items()}

    def get_conditions(self) -> dict[str, Any]:
        """Return the options that change the meaning of the values; see ``Scores``."""
        return {'sample_count': self.fake_nums}

    def get_training_step(self) -> int | None:
        """Return the number of completed training steps, or None outside training."""
        step_index = self._message_hub.get_info('iter')
        return None if step_index is None else step_index + 1

    def map_fake_chunks(self, sampler: Sampler, function: Callable[[Batch], Tensor]) -> Tensor:
        """Apply ``function`` to each chunk of ``fake_nums`` samples and concatenate the results."""
        return map_chunks(lambda i, j: function(sampler.draw_chunk(i, j)), self.fake_nums)

    def select_real_indices(self, count: int) -> np.ndarray:
        """Select at most ``count`` fixed real samples from the generated classes."""
        return select_real_indices(self.dataset, count, get_generated_classes(self.model))

    def iter_real_chunks(self, indices: np.ndarray) -> Iterator[Batch]:
        """Yield the real samples at ``indices`` in chunks."""
        for start in range(0, len(indices), CHUNK_SIZE):
            yield fetch_batch(self.dataset, indices[start : start + CHUNK_SIZE])
