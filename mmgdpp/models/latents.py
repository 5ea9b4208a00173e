"""Convert standard normal noise and a class index to a generator's input, and truncate latents."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from mmagic.models.base_models import BaseGAN
from torch import Tensor, nn

from mmgdpp.core.network_traits import get_traits
from mmgdpp.models.conditioning import get_class_count, get_generated_classes
from mmgdpp.models.vae import VAE
from mmgdpp.utils.seeding import use_stream_seed

_MEAN_LATENT_SAMPLES = 4096


class NoiseEncoder(nn.Module):
    """Append the input columns that are not random: a one-hot class, or the VAE's constant.

    Attributes:
        noise_size: Z, the number of standard normal columns.
    """

    rows: Tensor
    suffixes: Tensor

    def __init__(self, model: BaseGAN) -> None:
        super().__init__()
        self.classes = get_generated_classes(model)
        with use_stream_seed(0, 'probe'):
            inputs = torch.cat(
                [model.noise_fn(num_batches=1, label=label) for label in self.classes]
                or [model.noise_fn(num_batches=1)]
            )
        self.noise_size = inputs.shape[1] - len(self.classes) - isinstance(model, VAE)
        self.register_buffer('suffixes', inputs[:, self.noise_size :].contiguous())
        # A class that is not generated has an out-of-range row, so an exported graph rejects it.
        rows = torch.full((max(1, get_class_count(model)), 1), len(self.classes))
        rows[self.classes, 0] = torch.arange(len(self.classes))
        self.register_buffer('rows', rows.to(inputs.device))

    def get_rows(self, labels: Tensor | None) -> Tensor:
        """Return each label's index among the generated classes, ``[B]``, or ``[0]`` if none."""
        if labels is None or not self.classes:
            return self.rows.new_zeros(1)
        return F.embedding(labels, self.rows)[:, 0]

    def forward(self, noise: Tensor, labels: Tensor | None) -> Tensor:
        """Map noise ``[B, Z]`` and real class indices ``[B]`` to the generator's input."""
        if not self.suffixes.numel():
            return noise
        suffixes = F.embedding(self.get_rows(labels), self.suffixes)
        return torch.cat([noise, suffixes.expand(noise.shape[0], -1)], 1)


class Truncation:
    """Scale each latent's distance from the mean latent of its class by ``factor``.

    The latent is W for StyleGAN. PGGAN normalizes its noise, so its latent is the first layer's
    output. For any other generator it is the noise.
    """

    def __init__(self, generator: nn.Module, encoder: NoiseEncoder, factor: float) -> None:
        self.encoder, self.factor = encoder, factor
        self.layer = _find_latent_layer(generator)
        if self.layer is None:
            return
        device = encoder.rows.device
        with torch.no_grad(), use_stream_seed(0, 'truncation'):
            noise = torch.randn(_MEAN_LATENT_SAMPLES, encoder.noise_size).to(device)
            labels = [torch.tensor([label], device=device) for label in encoder.classes]
            inputs = (encoder(noise, c) for c in labels) if labels else [encoder(noise, None)]
            self.means = torch.stack([self.layer(batch).mean(0) for batch in inputs])

    @contextmanager
    def apply(self, inputs: Tensor, labels: Tensor | None) -> Iterator[Tensor]:
        """Yield the inputs with which to call the generator inside the context."""
        if self.layer is None:
            yield self.encoder(self.factor * inputs[:, : self.encoder.noise_size], labels)
            return
        means = self.means[self.encoder.get_rows(labels)]
        with self.layer.register_forward_hook(
            lambda module, args, latents: means + self.factor * (latents - means)
        ):
            yield inputs


def _find_latent_layer(generator: nn.Module) -> nn.Module | None:
    path = get_traits(generator).latent_layer
    layer = generator.get_submodule(path) if path else None
    return layer if getattr(layer, 'normalize_latent', True) else None  # An option of PGGAN's.


def interpolate_noise(start: Tensor, end: Tensor, weights: Tensor) -> Tensor:
    """Interpolate spherically between noise vectors ``[Z]``, at ``weights`` ``[N]`` in [0, 1].

    A linear path would pass through noise of a smaller norm than any seen in training.

    Returns:
        Tensor of shape ``[N, Z]``.
    """
    angle = F.cosine_similarity(start, end, 0).clamp(-0.9999, 0.9999).acos()
    angles = weights[:, None] * angle
    return ((angle - angles).sin() * start + angles.sin() * end) / angle.sin()
