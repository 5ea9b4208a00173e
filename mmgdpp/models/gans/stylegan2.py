"""Overrides of MMagic's ``StyleGAN2``, ``StyleGAN3`` and ``ADAAug``, with the same state dicts."""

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
from mmgdpp.models.gans.conditional_gan import OptionallyConditionalGAN


class _StyleGAN2WithNoiseSize(stylegan2.StyleGAN2):
    """MMagic's StyleGAN2 with the ``noise_size`` argument that its other GANs have."""

    def __init__(self, generator: Any, noise_size: int | None = None, **kwargs: Any) -> None:
        super().__init__(
            {**generator, 'noise_size': noise_size} if noise_size else generator, **kwargs
        )
        self.noise_size: int = getattr(self.generator, 'noise_size', None) or self.noise_size


@register_override
class StyleGAN2(OptionallyConditionalGAN, _StyleGAN2WithNoiseSize):
    """StyleGAN2 whose lazy regularizers count their network's updates instead of iterations.

    With ``num_classes`` only the mapping network receives the label, so GDPP on pretrained
    features must enforce it.

    Raises:
        InputError: If ``loss_config`` requires apex and it is not installed.
    """

    traits = NetworkTraits(is_capturable=True, needs_graph_opt_in=True, ignores_labels=True)
    mean_path_length: Tensor
    _accumulation_count = 1

    def __init__(
        self,
        generator: dict,
        discriminator: dict | None = None,
        data_preprocessor: dict | None = None,
        generator_steps: int = 1,
        discriminator_steps: int = 1,
        ema_config: dict | None = None,
        loss_config: dict | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get('num_classes'):
            generator = {'noise_size': generator['style_channels'], **generator}
        super().__init__(
            generator,
            discriminator=discriminator,
            data_preprocessor=data_preprocessor,
            generator_steps=generator_steps,
            discriminator_steps=discriminator_steps,
            ema_config=ema_config,
            loss_config=loss_config or {},
            **kwargs,
        )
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
            is_stylegan2 = isinstance(self.generator, stylegan2.StyleGAN2Generator)
            penalty, mean_path_length, _ = gen_path_regularizer(
                self.generate_mixed_styles if is_stylegan2 else self.generator,
                batch_size,
                self.mean_path_length,
                self.pl_batch_shrink,
                use_apex_amp=self.g_reg_use_apex_amp,
            )
            self.mean_path_length.copy_(mean_path_length)
            losses['loss_path_regular'] = self.g_reg_weight * penalty
        return self.parse_losses(losses)

    def generate_mixed_styles(self, _: None, num_batches: int, **kwargs: Any) -> dict[str, Tensor]:
        """Call ``generator(None, num_batches=...)`` with the same operators for any random draw.

        MMagic draws on the host whether to mix two styles, and the layer at which the second
        starts. Here both are drawn on the device, and select the styles through a mask.
        """
        generator, noise = self.generator, self.noise_fn(num_batches=2 * num_batches)
        if class_count := len(self.generated_classes):
            noise[num_batches:, -class_count:] = noise[:num_batches, -class_count:]
        first, second = generator.style_mapping(noise)[:, None].chunk(2)
        device, layer_count = noise.device, generator.num_latents
        probability = generator.mix_prob if generator.default_style_mode == 'mix' else 0
        is_mixed = torch.rand((), device=device) < probability
        crossover = torch.randint(1, layer_count, (), device=device)
        mask = is_mixed & (torch.arange(layer_count, device=device) >= crossover)
        return generator([second.where(mask[:, None], first)], input_is_latent=True, **kwargs)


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
