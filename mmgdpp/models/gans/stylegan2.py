"""Overrides of MMagic's ``StyleGAN2``, ``StyleGAN3`` and ``ADAAug``, with the same state dicts."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from mmagic.models.editors import stylegan2, stylegan3
from mmagic.models.editors.stylegan2 import stylegan2_discriminator
from mmagic.models.losses import gen_path_regularizer, r1_gradient_penalty_loss
from mmengine import MessageHub
from mmengine.optim import OptimWrapperDict
from torch import Tensor

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.errors import InputError


@register_override
class StyleGAN2(stylegan2.StyleGAN2):
    """StyleGAN2 whose lazy regularizers count their network's updates instead of iterations.

    Raises:
        InputError: If ``loss_config`` requires apex and it is not installed.
    """

    traits = NetworkTraits(is_capturable=True)
    mean_path_length: Tensor
    _accumulation_count = 1

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for key in ('r1_use_apex_amp', 'g_reg_use_apex_amp'):
            if self.loss_config.get(key) and find_spec('apex') is None:
                raise InputError(
                    f'model.loss_config.{key} requires apex, which is not installed. Set it to '
                    'False; `amp` gives mixed precision without apex.'
                )

    def get_step_kind(self) -> frozenset[str]:
        """Return which of ``'r1'``, ``'generator'`` and ``'path_length'`` the current step runs.

        A regularizer applies to each accumulated batch, and to all of ``generator_steps``.
        """
        step = MessageHub.get_current_instance().get_info('iter')
        period = self.discriminator_steps * self._accumulation_count
        updates_generator = (step + 1) % period == 0
        is_due = {
            'r1': step // self._accumulation_count % self.r1_interval == 0,
            'generator': updates_generator,
            'path_length': updates_generator and step // period % self.g_reg_interval == 0,
        }
        return frozenset(name for name in is_due if is_due[name])

    def train_step(self, data: dict, optim_wrapper: OptimWrapperDict) -> dict[str, Tensor]:
        """Run MMagic's step."""
        self._accumulation_count = optim_wrapper['discriminator']._accumulative_counts
        return super().train_step(data, optim_wrapper)

    def disc_loss(self, disc_pred_fake: Tensor, disc_pred_real: Tensor, real_imgs: Tensor) -> tuple:
        """Return the logistic loss, with R1 if it is due, and the values to log."""
        losses = {
            'loss_disc_fake': F.softplus(disc_pred_fake),
            'loss_disc_real': F.softplus(-disc_pred_real),
        }
        if 'r1' in self.get_step_kind():
            losses['loss_r1_gp'] = self.r1_loss_weight * r1_gradient_penalty_loss(
                self.discriminator,
                real_imgs,
                norm_mode=self.norm_mode,
                use_apex_amp=self.r1_use_apex_amp,
            )
        return self.parse_losses(losses)

    def gen_loss(self, disc_pred_fake: Tensor, batch_size: int) -> tuple:
        """Return the non-saturating loss, with the path length penalty if it is due, and logs."""
        losses = {'loss_gen': F.softplus(-disc_pred_fake)}
        if 'path_length' in self.get_step_kind():
            generate: Any = self.generator
            if isinstance(generate, stylegan2.StyleGAN2Generator):
                generate = partial(generate_mixed_styles, generate)
            penalty, mean_path_length, _ = gen_path_regularizer(
                generate,
                batch_size,
                self.mean_path_length,
                self.pl_batch_shrink,
                use_apex_amp=self.g_reg_use_apex_amp,
            )
            self.mean_path_length.copy_(mean_path_length)
            losses['loss_path_regular'] = self.g_reg_weight * penalty
        return self.parse_losses(losses)


def generate_mixed_styles(
    generator: stylegan2.StyleGAN2Generator, _: None, num_batches: int, **kwargs: Any
) -> dict[str, Tensor]:
    """Call ``generator(None, num_batches=...)`` with the same operators for any random draw.

    MMagic draws on the host whether to mix two styles, and the layer at which the second starts.
    Here both are drawn on the device, and select the styles through a mask.
    """
    device, layer_count = generator.constant_input.input.device, generator.num_latents
    noise = torch.randn(2 * num_batches, generator.noise_size, device=device)
    first, second = generator.style_mapping(noise)[:, None].chunk(2)
    probability = generator.mix_prob if generator.default_style_mode == 'mix' else 0
    is_mixed = torch.rand((), device=device) < probability
    crossover = torch.randint(1, layer_count, (), device=device)
    mask = is_mixed & (torch.arange(layer_count, device=device) >= crossover)
    return generator([torch.where(mask[:, None], second, first)], input_is_latent=True, **kwargs)


@register_override
class StyleGAN3(stylegan3.StyleGAN3, StyleGAN2):
    """StyleGAN3 with the corrections of mmgdpp's ``StyleGAN2``."""

    traits = NetworkTraits(is_capturable=False)


@register_override
class ADAAug(stylegan2_discriminator.ADAAug):
    """Adaptive augmentation whose statistics do not retain the graph of every training step."""

    def update(self, iteration: int = 0, num_batches: int = 0) -> None:
        """Detach the statistics, and adjust the probability as MMagic does."""
        self.log_buffer = self.get_buffer('log_buffer').detach()
        super().update(iteration, num_batches)
