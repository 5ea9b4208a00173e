"""GDPP on a frozen network's features, against the whole training set."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel
from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.engine.gdpp.real_kernel import RealImages
from mmgdpp.engine.step import GeneratorStep, GeneratorTerm
from mmgdpp.models.gans.progressive_gan import ProgressiveGrowth
from mmgdpp.models.vae import VAE
from mmgdpp.utils.seeding import use_stream_seed


class PretrainedTerm(GeneratorTerm):
    """Compares the generated images with ``dataset`` at their resolution, under ``kernel``.

    Args:
        step: The record of the training step.
        weight: The term's weight.
        kernel: The kernel, whose real moments this term computes.
        dataset: The training dataset.
    """

    name, loss_name = 'gdpp_pretrained', 'loss_gdpp'

    def __init__(
        self, step: GeneratorStep, weight: LossWeight, kernel: PretrainedKernel, dataset: AnyDataset
    ) -> None:
        self.weight, self.kernel = weight, kernel
        self._model, self._dataset = step.model, dataset
        with use_stream_seed(0, 'probe'):
            self._data_size = tuple(fetch_batch(dataset, np.arange(1)).samples.shape[2:])
        self._size: tuple[int, ...] = ()  # That of the images behind the real moments.
        self._digest = ''  # Identifies those images and their features.

    def describe(self) -> str:
        return f'logdet on {self.kernel.network.name}'

    @torch.no_grad()
    def prepare_step(self, iteration: int) -> None:
        """Fit the real moments before the first step, and at each scale of a growing model."""
        model, kernel = self._model, self.kernel
        scale = model.get_next_scale() if isinstance(model, ProgressiveGrowth) else None
        size = (scale, scale) if scale else self._data_size
        if size == self._size:
            return
        images = RealImages(self._dataset, size, getattr(model.data_preprocessor, 'flip', False))
        digest = images.compute_digest(kernel)
        if digest != self._digest:
            kernel.set_real_moments(images.load_moments(kernel, digest, model.device), model.device)
        self._digest, self._size = digest, size
        self._last_applied_average = kernel.average.to(model.device, copy=True)

    def compute_loss(self, step: GeneratorStep) -> Tensor:
        is_vae = isinstance(step.model, VAE)
        images = step.model.sample_prior(len(step.real_images)) if is_vae else step.fake_images
        loss = self.kernel.compute_loss(step.convert_to_rgb(images), step.get_feature_maps)
        step.log_vars[self.name] = loss.detach()
        return loss

    def finish_update(self, was_skipped: Tensor) -> None:
        """Undo the moving average's change if the update was skipped."""
        previous, average = self._last_applied_average, self.kernel.average
        previous.copy_(average.copy_(previous.where(was_skipped.bool(), average)))

    def state_dict(self) -> dict[str, Any]:
        return {'kernel': self.kernel.state_dict(), 'digest': self._digest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``. The real moments are recomputed if the data has changed."""
        self.kernel.load_state_dict(state['kernel'])
        self._digest, self._size = state['digest'], ()
