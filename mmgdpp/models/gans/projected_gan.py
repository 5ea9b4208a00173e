"""A GAN whose discriminator reads a frozen network, which runs once for each batch."""

from functools import partial
from typing import Any

import torch
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.models.gans.conditional_gan import OptionallyConditionalGAN
from mmgdpp.models.losses.critic_losses import HingeLoss, LDACriticLoss
from mmgdpp.utils.model_wrappers import unwrap_module


@MODELS.register_module()
class ProjectedGAN(OptionallyConditionalGAN):
    """Trains a ``ProjectedDiscriminator`` with the hinge loss or LD-GAN's.

    Both updates, and GDPP, use one generated batch and one pass of the frozen network over it.

    Args:
        discriminator: The discriminator's config. Its ``num_classes`` and ``channel_order``
            follow the model's.
        head: Options of an ``LDAHead`` in which each critic then ends, with LD-GAN's losses.
        **kwargs: As for ``OptionallyConditionalGAN``.
    """

    traits = NetworkTraits(is_capturable=True, needs_graph_opt_in=True)
    reuse_fakes = True

    def __init__(self, discriminator: dict, head: dict | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        defaults = {
            'head': head,
            'num_classes': len(self.class_names),
            'channel_order': self.data_preprocessor.output_channel_order or 'BGR',
        }
        self.discriminator = MODELS.build(discriminator, default_args=defaults)
        heads = [critic.output_layer for critic in self.discriminator.critics]
        self._loss = LDACriticLoss(heads) if isinstance(heads[0], LDAHead) else HingeLoss()
        self._fake_batch: tuple[list[Tensor], Tensor] | None = None

    def train_discriminator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Update the critics, and keep the generated batch if a generator update follows."""
        real = data_samples.gt_img
        is_alternating = self.discriminator_steps * optimizer_wrapper._accumulative_counts == 1
        with torch.set_grad_enabled(is_alternating):
            fake_maps, fake_labels = self._generate_batch(len(real))
        self._fake_batch = (fake_maps, fake_labels) if is_alternating else None
        real_labels = self.get_real_labels(data_samples)
        fake_outputs = self.discriminator([maps.detach() for maps in fake_maps], fake_labels)
        real_outputs = self.discriminator(real, real_labels)
        loss = self._loss.compute_discriminator_loss(
            real_outputs, fake_outputs, real_labels, fake_labels
        )
        optimizer_wrapper.update_params(loss)
        return {'loss_disc': loss.detach()}

    def train_generator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Update the generator on the kept batch, or on a new one."""
        batch, self._fake_batch = self._fake_batch, None
        maps, labels = batch or self._generate_batch(len(data_samples.gt_img))
        loss = self._loss.compute_generator_loss(self.discriminator(maps, labels), labels)
        optimizer_wrapper.update_params(loss)
        return {'loss_gen': loss.detach()}

    def _generate_batch(self, batch_size: int) -> tuple[list[Tensor], Tensor]:
        """Return the feature maps and the real-class labels of new samples."""
        noise = self.noise_fn(partial(torch.randn, device=self.device), batch_size)
        maps = unwrap_module(self.discriminator).extract_maps(self.generator(noise))
        return maps, self.decode_classes(noise)[1]
