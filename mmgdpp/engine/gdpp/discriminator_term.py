"""GDPP on the features of a GAN's discriminator (Eq. 5)."""

from typing import Any

from torch import Tensor

from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.core.network_traits import get_traits
from mmgdpp.engine.gdpp.batch_term import BatchTerm
from mmgdpp.engine.step import GeneratorStep
from mmgdpp.utils.model_wrappers import unwrap_module


class DiscriminatorTerm(BatchTerm):
    """GDPP on the input of a discriminator layer.

    Args:
        step: The record of the training step.
        weight: The term's weight.
        layer: The layer's path. Defaults to the one in the discriminator's traits.
        reuse_real: Whether to take the real features from the discriminator's update.
        **options: As for ``BatchKernel``.
    """

    def __init__(
        self,
        step: GeneratorStep,
        weight: LossWeight,
        layer: str | None,
        reuse_real: bool,
        **options: Any,
    ) -> None:
        discriminator = unwrap_module(step.model.discriminator)
        feature_map = get_traits(discriminator).standardized_feature_map
        if feature_map and layer is None and options.get('form', 'logdet') == 'logdet':
            layer, options = feature_map, {'standardize': True, **options}
        self._tap, self._reuse_real = step.add_tap(discriminator, layer), reuse_real
        super().__init__(weight, f'discriminator layer {self._tap.layer}', **options)

    def compute_features(self, step: GeneratorStep) -> tuple[Tensor, Tensor]:
        return self._tap.features, step.get_real_features(self._tap, self._reuse_real)
