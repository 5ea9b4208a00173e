"""Override of MMagic's ``DCGAN`` that can generate one batch per step instead of two."""

from mmagic.models.editors import dcgan
from mmagic.structures import DataSample
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.models.gans.conditional_gan import OptionallyConditionalGAN


@register_override
class DCGAN(OptionallyConditionalGAN, dcgan.DCGAN):
    """MMagic's DCGAN, with optional reuse of the generated batch.

    With ``num_classes`` only the generator receives the label, so GDPP on pretrained features must
    enforce it.

    Attributes:
        reuse_fakes: Update the generator on the batch from the discriminator's update. This saves
            a forward pass and keeps the generator's activations in memory during that update.
            The top-level config key of the same name sets it.
    """

    traits = NetworkTraits(is_capturable=True, ignores_labels=True)
    reuse_fakes = False
    _cached_fakes: Tensor | None = None

    def train_discriminator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Update the discriminator, and cache the fakes if a generator update follows."""
        is_alternating = self.discriminator_steps * optimizer_wrapper._accumulative_counts == 1
        if not (self.reuse_fakes and is_alternating):
            return super().train_discriminator(inputs, data_samples, optimizer_wrapper)
        real = data_samples.gt_img
        self._cached_fakes = fakes = self.generator(self.noise_fn(num_batches=len(real)))
        scores = self.discriminator(fakes.detach()), self.discriminator(real)
        loss, log_vars = self.disc_loss(*scores)
        optimizer_wrapper.update_params(loss)
        return log_vars

    def train_generator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Update the generator on the cached fakes, if any, and clear the cache."""
        fakes, self._cached_fakes = self._cached_fakes, None
        if fakes is None:
            return super().train_generator(inputs, data_samples, optimizer_wrapper)
        loss, log_vars = self.gen_loss(self.discriminator(fakes))
        optimizer_wrapper.update_params(loss)
        return log_vars
