"""A variational autoencoder with the interface of MMagic's GANs."""

from typing import Any

import torch
from mmagic.models.base_models import BaseGAN
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmagic.utils.typing import NoiseVar
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmgdpp.core.module_state import preserve_buffers
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.datasets.base import Batch
from mmgdpp.errors import InputError
from mmgdpp.utils.model_wrappers import unwrap_module


@MODELS.register_module()
class VAE(BaseGAN):
    """Kingma and Welling's VAE with a Gaussian decoder. One optimizer trains both networks.

    The decoder's last input is a constant, and the latent code is the other ``noise_size - 1``.
    DCGAN's generator has no position-dependent bias. Without the constant, the encoder shifts one
    coordinate far from the prior to act as that bias, which degrades samples from the prior.

    Args:
        encoder: Config of a network that returns the code's mean and log-variance.
        generator: Config of the decoder, such as MMagic's ``DCGANGenerator``.
        sigma: The decoder's standard deviation, on the [-1, 1] scale. Smaller values give sharper
            reconstructions and a larger divergence from the prior.
        **kwargs: ``data_preprocessor``, ``noise_size`` and ``ema_config``, as for a GAN.

    Attributes:
        last_code: Detached decoder input of the latest step, ``[B, noise_size]``.

    Raises:
        InputError: If ``sigma`` is not positive.
    """

    traits = NetworkTraits(is_capturable=True)

    def __init__(self, encoder: dict, generator: dict, sigma: float = 0.5, **kwargs: Any) -> None:
        super().__init__(generator=generator, **kwargs)
        if not sigma > 0:
            raise InputError(f'model.sigma must be > 0, got {sigma}.')
        self.encoder = MODELS.build(encoder, default_args={'noise_size': self.noise_size - 1})
        self.sigma = sigma

    def noise_fn(self, noise: NoiseVar = None, num_batches: int = 1) -> Tensor:
        """Sample decoder inputs ``[B, noise_size]`` from the prior. A tensor is not modified."""
        batch = super().noise_fn(noise, num_batches)
        if not isinstance(noise, Tensor):
            batch[:, -1].fill_(self.noise_size**0.5)
        return batch

    def sample_prior(self, count: int) -> Tensor:
        """Decode ``count`` codes from the prior, with gradients and without changing any buffer."""
        with preserve_buffers(self):
            return unwrap_module(self.generator)(self.noise_fn(num_batches=count))

    def train_step(self, data: Batch | dict, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        """Update the encoder, the decoder and its moving average once."""
        with optim_wrapper.optim_context(self):
            batch = self.data_preprocessor(data, True)
            log_vars = self.train_generator(**batch, optimizer_wrapper=optim_wrapper)
        if self.with_ema_gen and optim_wrapper.should_update():
            self.generator_ema.update_parameters(unwrap_module(self.generator))
        return log_vars

    def train_generator(
        self, inputs: dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Minimize the negative ELBO, in nats per image: the first two terms of GDPP's Eq. 6."""
        real = data_samples.gt_img
        mean, log_variance = (part.float() for part in self.encoder(real))
        noise = self.noise_fn(num_batches=len(real))
        code = torch.cat([mean + (log_variance / 2).exp() * noise[:, :-1], noise[:, -1:]], 1)
        self.last_code = code.detach()
        error = (self.generator(code).float() - real).square().flatten(1).sum(1)
        divergence = (mean.square() + torch.expm1(log_variance) - log_variance).sum(1) / 2
        loss, log_vars = self.parse_losses(
            {'loss_reconstruction': error / (2 * self.sigma**2), 'loss_kl': divergence}
        )
        optimizer_wrapper.update_params(loss)
        return log_vars
