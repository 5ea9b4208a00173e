"""Overrides of MMagic's ``StyleGAN2``, ``StyleGAN3`` and ``ADAAug``, with the same state dicts."""

from importlib.util import find_spec
from typing import Any

from mmagic.models.editors import stylegan2, stylegan3
from mmagic.models.editors.stylegan2 import stylegan2_discriminator

from mmgdpp.compat.overrides import register_override
from mmgdpp.errors import InputError


@register_override
class StyleGAN2(stylegan2.StyleGAN2):
    """StyleGAN2 that checks for apex before training.

    Raises:
        InputError: If ``loss_config`` requires apex and it is not installed.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for key in ('r1_use_apex_amp', 'g_reg_use_apex_amp'):
            if self.loss_config.get(key) and find_spec('apex') is None:
                raise InputError(
                    f'model.loss_config.{key} requires apex, which is not installed. Set it to '
                    'False; `amp` gives mixed precision without apex.'
                )


@register_override
class StyleGAN3(stylegan3.StyleGAN3, StyleGAN2):
    """StyleGAN3 with the check of mmgdpp's ``StyleGAN2``."""


@register_override
class ADAAug(stylegan2_discriminator.ADAAug):
    """Adaptive augmentation whose statistics do not retain the graph of every training step."""

    def update(self, iteration: int = 0, num_batches: int = 0) -> None:
        """Detach the statistics, and adjust the probability as MMagic does."""
        self.log_buffer = self.get_buffer('log_buffer').detach()
        super().update(iteration, num_batches)
