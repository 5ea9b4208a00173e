"""GDPP on a VAE's images, or on its encoder's features (Eq. 6)."""

from typing import Any

from torch import Tensor

from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.core.module_state import freeze_parameters, preserve_buffers
from mmgdpp.engine.gdpp.batch_term import BatchTerm
from mmgdpp.engine.step import GeneratorStep
from mmgdpp.utils.model_wrappers import unwrap_module

VAE_RATIO = 0.25  # Lower than a GAN's, because the decoder must still reconstruct.


class VAETerm(BatchTerm):
    """GDPP on the images themselves, or on the input of an encoder layer.

    Images are the default, because a decoder can exploit the encoder's features. Through those
    the encoder receives no gradient, because it could minimize the loss with constant features.

    Args:
        step: The record of the training step.
        weight: The term's weight.
        layer: The path of the encoder's layer, or None for the images.
        sample_prior: Whether to decode codes from the prior instead of the real batch's codes.
        **options: As for ``BatchKernel``.
    """

    def __init__(
        self,
        step: GeneratorStep,
        weight: LossWeight,
        layer: str | None,
        sample_prior: bool,
        **options: Any,
    ) -> None:
        self._encoder, self._sample_prior = unwrap_module(step.model.encoder), sample_prior
        self._tap = None if layer is None else step.add_tap(self._encoder, layer)
        super().__init__(weight, 'pixels' if layer is None else f'encoder layer {layer}', **options)

    def compute_features(self, step: GeneratorStep) -> tuple[Tensor, Tensor]:
        model, real = step.model, step.real_images
        if self._tap is None:
            return model.sample_prior(len(real)) if self._sample_prior else step.fake_images, real
        real_features = self._tap.features
        code = model.noise_fn(num_batches=len(real)) if self._sample_prior else model.last_code
        with preserve_buffers(model), freeze_parameters(self._encoder):
            self._encoder(unwrap_module(model.generator)(code))
        return self._tap.features, real_features
