"""Connect a ``GDPPRegularizer`` on pretrained features to an MMagic model and its dataset."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmagic.structures import DataSample
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mmgdpp.core.gdpp.regularizer import GDPPRegularizer
from mmgdpp.datasets.base import AnyDataset, swap_red_blue
from mmgdpp.engine.feature_sources import sample_vae_prior
from mmgdpp.engine.gdpp.real_kernel import RealImages
from mmgdpp.errors import InputError
from mmgdpp.models.vae import VAE
from mmgdpp.utils.model_wrappers import unwrap_module


class PretrainedTerm:
    """Supplies the generated images, and keeps the real kernel at their resolution.

    Args:
        regularizer: A regularizer with ``features``.
        model: A GAN or VAE, without its distributed wrapper.
        dataset: The training dataset.
    """

    def __init__(self, regularizer: GDPPRegularizer, model: BaseModel, dataset: AnyDataset) -> None:
        assert regularizer.kernel
        self.regularizer, self._kernel = regularizer, regularizer.kernel
        self._model, self._dataset = model, dataset
        self._digest = ''  # Identifies the real images and features behind the current moments.
        self._size: tuple[int, ...] = ()
        self._generated: Tensor | None = None
        self._last_applied_average: Tensor | None = None

    def record_generated_images(
        self, train_step: Callable[..., dict], *args: Any, **kwargs: Any
    ) -> dict:
        """Call ``train_step``, recording the generator's latest differentiable image batch.

        With ``reuse_fakes`` that batch is generated during the discriminator's update.
        """

        def record_output(_: nn.Module, args: tuple, output: object) -> None:
            if isinstance(output, Tensor) and output.requires_grad:
                self._generated = output

        with unwrap_module(self._model.generator).register_forward_hook(record_output):
            log_vars = train_step(*args, **kwargs)
        self._generated = None
        return log_vars

    def compute_loss(
        self,
        data_samples: DataSample,
        main_loss: Tensor,
        parameters: Sequence[Tensor],
        scaler: torch.amp.GradScaler | None,
    ) -> Tensor:
        """Return the weighted term of this generator update.

        Raises:
            InputError: If the generator produced no images.
        """
        return self.regularizer(self._get_images(data_samples), None, main_loss, parameters, scaler)

    def _get_images(self, data_samples: DataSample) -> Tensor:
        """Return the generated images as RGB in [-1, 1], after fitting a kernel of their size."""
        model = self._model
        if isinstance(model, VAE):
            images = sample_vae_prior(model, len(data_samples.gt_img))
        elif self._generated is None:
            raise InputError(
                "GDPPHook found no generated images: the generator's forward pass must return a "
                'tensor. Use GDPPRegularizer in train_generator, or remove `features`.'
            )
        else:
            images = self._generated
        if images.shape[2:] != self._size:
            self._fit_real_kernel(tuple(images.shape[2:]), images.device)
        # Unlike ``to_samples``, this does not clamp: values out of range need a gradient.
        preprocessor = model.data_preprocessor
        images = (images.float() * preprocessor.std + preprocessor.mean) / 127.5 - 1
        return images if preprocessor.output_channel_order == 'RGB' else swap_red_blue(images)

    def revert_skipped_update(self, optimizer_wrapper: OptimWrapper) -> None:
        """After ``update_params``, undo the moving average's change if the update was skipped."""
        skipped = getattr(optimizer_wrapper, 'skipped', None)  # Only GuardedOptimWrapper skips.
        previous, average = self._last_applied_average, self._kernel.average
        if skipped is None or previous is None or not optimizer_wrapper.should_update():
            return
        was_skipped = average.new_zeros(()).add_(skipped).bool()
        previous.copy_(average.copy_(previous.where(was_skipped, average)))

    def state_dict(self) -> dict[str, Any]:
        """Return the regularizer's state and the digest of its real moments."""
        return {**self.regularizer.get_extra_state(), 'digest': self._digest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``. The next update recomputes the moments if the data changed."""
        self.regularizer.set_extra_state(state)
        self._digest, self._size = state['digest'], ()

    @torch.no_grad()
    def _fit_real_kernel(self, size: tuple[int, ...], device: torch.device) -> None:
        flip = getattr(self._model.data_preprocessor, 'flip', False)
        real_images = RealImages(self._dataset, size, flip)
        digest = real_images.compute_digest(self._kernel)
        if digest != self._digest:
            self._kernel.fit(real_images.load_moments(self._kernel, digest, device), device)
        self._digest, self._size = digest, size
        self._last_applied_average = self._kernel.average.to(device, copy=True)
