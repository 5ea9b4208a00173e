"""GDPP on a frozen network's features, against the whole training set."""

from typing import Any

import numpy as np
from torch import Tensor

from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel
from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.engine.gdpp.real_kernel import RealImages
from mmgdpp.engine.step import GeneratorStep, GeneratorTerm
from mmgdpp.models.conditioning import get_generated_classes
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
            self._real_image = fetch_batch(dataset, np.arange(1)).samples.float()
        self._size: tuple[int, ...] = ()  # That of the images behind the real moments.
        self._digest = ''  # Identifies those images and their features.

    def describe(self) -> str:
        count, kind = self.kernel.num_classes, 'cluster' if self.kernel.is_clustered else 'class'
        means = f', with {count} {kind} means' if count else ''
        return f'logdet on {self.kernel.network.describe()}{means}'

    def prepare_step(self) -> None:
        """Fit the real statistics before the first step, and at each scale of a growing model."""
        model = self._model
        scale = model.get_next_scale() if isinstance(model, ProgressiveGrowth) else None
        size = (scale, scale) if scale else tuple(self._real_image.shape[2:])
        if size != self._size:
            self._fit_kernel(size)

    def compute_loss(self, step: GeneratorStep) -> Tensor:
        is_vae = isinstance(step.model, VAE)
        images = step.model.sample_prior(len(step.real_images)) if is_vae else step.fake_images
        labels = None
        if self.kernel.num_classes:
            labels = step.fake_clusters if self.kernel.is_clustered else step.fake_labels
        loss = self.kernel.compute_loss(step.convert_to_rgb(images), labels, step.get_feature_maps)
        step.log_vars[self.name] = loss.detach()
        return loss

    def finish_update(self, was_skipped: Tensor) -> None:
        """Undo the moving averages' change if the update was skipped."""
        for previous, average in zip(
            self._applied_averages, self.kernel.get_averages(), strict=True
        ):
            previous.copy_(average.copy_(previous.where(was_skipped.bool(), average)))

    def state_dict(self) -> dict[str, Any]:
        return {'kernel': self.kernel.state_dict(), 'digest': self._digest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``. The real moments are recomputed if the data has changed."""
        self.kernel.load_state_dict(state['kernel'])
        self._digest, self._size = state['digest'], ()

    def _fit_kernel(self, size: tuple[int, ...]) -> None:
        model, kernel = self._model, self.kernel
        class_count = kernel.real_class_count
        classes = (get_generated_classes(model) or range(class_count)) if class_count else ()
        flip = getattr(model.data_preprocessor, 'flip', False)
        images = RealImages(self._dataset, size, flip, classes)
        digest = images.compute_digest(kernel)
        if digest != self._digest:
            kernel.set_statistics(
                images.load_statistics(kernel, digest, model.device), model.device
            )
        kernel.prepare_targets(self._real_image.to(model.device))
        self._digest, self._size = digest, size
        self._applied_averages = [average.clone() for average in kernel.get_averages()]
