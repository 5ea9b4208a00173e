"""The LD-GAN paper's baselines: WGAN with weight clipping, and AC-WGAN."""

from typing import Any

import torch
import torch.nn.functional as F
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmgdpp.errors import InputError
from mmgdpp.models.gans.conditional_gan import OptionallyConditionalGAN
from mmgdpp.models.gans.critic_utils import check_clip_limit, clip_weights, compute_feature_moments


@MODELS.register_module()
class WGAN(OptionallyConditionalGAN):
    """The Wasserstein GAN of Arjovsky et al.

    With ``num_classes`` it is AC-WGAN: the discriminator has ``1 + num_classes`` outputs, and a
    classification loss on the last ``num_classes`` is added with weight 1.

    Args:
        clip: Clamp the critic's weights to ``[-clip, clip]``. None disables clipping.
        **kwargs: As for ``OptionallyConditionalGAN``.
    """

    def __init__(self, clip: float | None = 0.01, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.clip = check_clip_limit(clip)

    def train_discriminator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Maximize the difference between the critic's mean real and fake scores."""
        real = data_samples.gt_img
        with torch.no_grad():
            fake = self.generator(self.noise_fn(num_batches=len(real)))
        fake_outputs, real_outputs = self.discriminator(fake), self.discriminator(real)
        labels = self.get_real_labels(data_samples)
        losses = {
            'loss_disc': self._compute_critic_loss(fake_outputs[:, 0], real_outputs[:, 0], labels)
        }
        if self.class_names:
            losses['loss_class'] = self._compute_class_loss(real_outputs, labels)
        loss, log_vars = self.parse_losses(losses)
        optimizer_wrapper.update_params(loss)
        clip_weights(self.discriminator, self.clip)
        return log_vars | compute_feature_moments(real_outputs[:, :1], fake_outputs[:, :1])

    def train_generator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Maximize the critic's mean score of generated samples."""
        noise = self.noise_fn(num_batches=len(data_samples.gt_img))
        outputs = self.discriminator(self.generator(noise))
        losses = {'loss_gen': -outputs[:, 0].mean()}
        if self.class_names:
            losses['loss_gen_class'] = self._compute_class_loss(
                outputs, self.decode_classes(noise)[1]
            )
        loss, log_vars = self.parse_losses(losses)
        optimizer_wrapper.update_params(loss)
        return log_vars

    def _compute_critic_loss(
        self, fake_scores: Tensor, real_scores: Tensor, labels: Tensor
    ) -> Tensor:
        if len(self.generated_classes) == len(self.class_names):
            return fake_scores.mean() - real_scores.mean()
        # Classes that are not generated only train the classifier.
        is_generated = (labels[:, None] == self._target_labels).any(1)
        differences = (fake_scores.mean() - real_scores) * is_generated
        return differences.sum() / is_generated.sum().clamp(min=1)

    def _compute_class_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if outputs.shape[1] != 1 + len(self.class_names):
            raise InputError(f'Set model.discriminator.out_channels={1 + len(self.class_names)}.')
        return F.cross_entropy(outputs[:, 1:], labels)
