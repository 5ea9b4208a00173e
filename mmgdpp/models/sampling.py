"""Deterministic sampling from a GAN or VAE."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from mmagic.models.base_models import BaseConditionalGAN, BaseGAN
from torch import Tensor, nn

from mmgdpp.datasets.base import AnyDataset, Batch, fetch_batch, swap_red_blue
from mmgdpp.errors import DivergedError, InputError
from mmgdpp.models.conditioning import (
    get_class_count,
    get_class_index,
    get_class_names,
    get_generated_classes,
)
from mmgdpp.models.data_preprocessors import BatchPreprocessor
from mmgdpp.models.gans.progressive_gan import is_progressive
from mmgdpp.models.latents import NoiseEncoder, Truncation
from mmgdpp.utils.model_wrappers import unwrap_module
from mmgdpp.utils.seeding import CHUNK_SIZE, use_stream_seed

_CPU_PART_ELEMENTS = 2**19  # The feature maps of more output values would exceed a CPU's cache.


class Sampler:
    """Generate samples in the dataset's format.

    Sample ``i`` depends only on the weights, ``seed`` and ``i``. Sampling does not change the
    training's random state or the networks' buffers.

    Args:
        model: A GAN or VAE.
        sample_model: ``'ema'`` for the averaged generator, if any, or ``'orig'``.
        seed: Seed of the noise.
        label: A class name or index, for a conditional model; by default sampled uniformly.
        truncation: From 0 to 1; see ``Truncation``. 1 leaves the latents unchanged.
        cycle_classes: Assign the classes in rotation, not at random, unless ``label`` is set.

    Attributes:
        classes: Indices of the classes that the model generates; empty if it is unconditional.
        class_names: Names of all real classes. A class without a name has its index.
        growth_kwargs: The generator's ``curr_scale`` and ``transition_weight``, if it grows.
        shape: The shape of one sample.

    Raises:
        InputError: If an argument is invalid, or the model does not generate ``label``.
    """

    def __init__(
        self,
        model: nn.Module,
        sample_model: str = 'ema',
        seed: int = 0,
        label: int | str | None = None,
        truncation: float = 1.0,
        cycle_classes: bool = False,
    ) -> None:
        if not 0 <= truncation <= 1:
            raise InputError(f'`truncation` must be from 0 to 1, got {truncation}.')
        if sample_model not in ('ema', 'orig'):
            raise InputError(f"sample_model must be 'ema' or 'orig', got {sample_model!r}.")
        self.model: BaseGAN = unwrap_module(model)
        use_ema = sample_model == 'ema' and self.model.with_ema_gen
        self.generator = (
            self.model.generator_ema.module if use_ema else unwrap_module(self.model.generator)
        )
        self.seed, self.cycle_classes = seed, cycle_classes
        indices = list(range(get_class_count(self.model)))
        self.classes = get_generated_classes(self.model) or indices
        self.class_names = get_class_names(self.model) or list(map(str, indices))
        self.label = None if label is None else self._resolve_label(label)
        self._passes_label_argument = isinstance(self.model, BaseConditionalGAN) and bool(
            self.model.num_classes
        )
        self.growth_kwargs: dict[str, float] = {}
        if is_progressive(self.model):
            self.growth_kwargs = {
                'curr_scale': int(self.model._curr_scale_int),
                'transition_weight': float(self.model._curr_transition_weight),
            }
        with self.use_eval_mode(), torch.no_grad(), use_stream_seed(seed, 'probe'):
            self._truncation = (
                Truncation(self.generator, self.encoder, truncation) if truncation < 1 else None
            )
            self.shape = self.render(*self.draw_noise(1)).shape[1:]

    @cached_property
    def encoder(self) -> NoiseEncoder:
        """The module that maps standard normal noise and labels to the input of ``render``."""
        return NoiseEncoder(self.model)

    def _resolve_label(self, label: int | str) -> int:
        names = self.class_names
        if not names:
            raise InputError('This model is not conditional, so it takes no `label`.')
        index = get_class_index(label, names)
        if index not in self.classes:
            raise InputError(
                f'The class {names[index]!r} was used only as a negative. This model generates: '
                f'{", ".join(names[i] for i in self.classes)}'
            )
        return index

    def check_sample_shape(self, dataset: AnyDataset, key: str) -> None:
        """Raise ``InputError`` if ``dataset``, from config ``key``, has another sample shape."""
        data_shape = fetch_batch(dataset, np.arange(1)).samples.shape[1:]
        if self.shape != data_shape:
            raise InputError(
                f'The generator makes samples of shape {list(self.shape)}, but the data has '
                f'{list(data_shape)}. Set model.generator to match {key}; if the config has a '
                'top-level size, set that.'
            )

    @contextmanager
    def use_eval_mode(self) -> Iterator[None]:
        """Set the generator to evaluation mode within the context."""
        was_training = self.generator.training
        self.generator.eval()
        try:
            yield
        finally:
            self.generator.train(was_training)

    def draw_noise(self, count: int) -> tuple[Tensor, Tensor | None]:
        """Return noise ``[count, Z]`` from the global RNG, and its labels ``[count]`` or None."""
        if get_generated_classes(self.model):
            noise = self.model.noise_fn(num_batches=count, label=self.label)
            return noise, self.model.decode_classes(noise)[1]
        noise = self.model.noise_fn(num_batches=count)
        if not self._passes_label_argument:
            return noise, None
        labels = self.model.label_fn(num_batches=count)
        return noise, labels if self.label is None else labels.fill_(self.label)

    def draw_inputs(self, count: int) -> tuple[Tensor, Tensor | None]:
        """Return the noise and labels of the first ``count`` samples, as from ``draw_noise``."""
        chunks = []
        for chunk_index in range(math.ceil(count / CHUNK_SIZE)):
            with use_stream_seed(self.seed, 'samples', chunk_index):
                chunks.append(self._draw_chunk_inputs(chunk_index))
        noise, labels = zip(*chunks, strict=True)
        return torch.cat(noise)[:count], torch.cat(labels)[:count] if self.classes else None

    def _draw_chunk_inputs(self, chunk_index: int) -> tuple[Tensor, Tensor | None]:
        noise, labels = self.draw_noise(CHUNK_SIZE)
        if self.cycle_classes and self.classes and self.label is None:
            indices = (torch.arange(CHUNK_SIZE) + chunk_index * CHUNK_SIZE) % len(self.classes)
            labels = torch.tensor(self.classes)[indices].to(noise.device)
            noise = self.encoder(noise[:, : self.encoder.noise_size], labels)
        return noise, labels

    def get_stored_layer_noise(self) -> list[Tensor]:
        """Return StyleGAN's stored per-pixel noise, ``[1, 1, H, W]`` for each layer, or ``[]``."""
        layer_count = getattr(self.generator, 'num_injected_noises', 0)
        return [self.generator.get_buffer(f'injected_noise_{i}') for i in range(layer_count)]

    def render(
        self, noise: Tensor, labels: Tensor | None, layer_noise: list[Tensor] | None = None
    ) -> Tensor:
        """Run the generator differentiably on the result of ``draw_noise``.

        Args:
            noise: The generator's input, ``[B, noise_size]``.
            labels: Real class indices ``[B]``, for a conditional model.
            layer_noise: StyleGAN's per-pixel noise for each layer; random by default.

        Returns:
            RGB images in [0, 255], ``[B, C, H, W]``, or points ``[B, D]``. The output of a growing
            model is upsampled to its final scale.
        """
        model = self.model
        kwargs: dict[str, object] = {**self.growth_kwargs}
        if self._passes_label_argument:
            kwargs['label'] = labels
        if layer_noise:
            kwargs['injected_noise'] = layer_noise
        truncation = self._truncation
        with truncation.apply(noise, labels) if truncation else nullcontext(noise) as inputs:
            outputs = self.generator(inputs, **kwargs)
        if self.growth_kwargs:
            outputs = F.interpolate(outputs, model.scales[-1])
        if isinstance(model.data_preprocessor, BatchPreprocessor):
            return model.data_preprocessor.to_samples(outputs)
        return swap_red_blue(model.data_preprocessor.destruct(outputs.float()))

    @torch.no_grad()
    def draw_chunk(self, start: int, stop: int) -> Batch:
        """Return samples ``start`` to ``stop``, which must be in one chunk, on the CPU.

        Raises:
            DivergedError: If a sample is not finite.
        """
        chunk_index, offset = divmod(start, CHUNK_SIZE)
        rows = slice(offset, offset + stop - start)
        parts = []
        with self.use_eval_mode(), use_stream_seed(self.seed, 'samples', chunk_index):
            noise, labels = self._draw_chunk_inputs(chunk_index)
            for index in range(0, rows.stop, self.batch_size):
                batch = slice(index, index + self.batch_size)
                parts += self._render_batch(
                    noise[batch],
                    None if labels is None else labels[batch],
                    required_count=rows.stop if chunk_index == index == 0 else None,
                )
        samples = quantize_samples(torch.cat(parts)[rows])
        return Batch(samples, None if labels is None else labels[rows].cpu())

    @property
    def batch_size(self) -> int:
        """The most samples to render in one call."""
        return max(1, min(CHUNK_SIZE, 2**22 // self.shape.numel()))

    def _render_batch(
        self, noise: Tensor, labels: Tensor | None, required_count: int | None
    ) -> list[Tensor]:
        """Render a batch in parts. With ``required_count``, they grow as 1, 1, 2, 4, ... up to it.

        The rounding error of a convolution depends on the batch size, so the boundaries between
        parts depend only on the sample index.
        """
        size = len(noise)
        part_size = max(1, _CPU_PART_ELEMENTS // self.shape.numel()) if noise.is_cpu else size
        boundaries = {*range(0, size, part_size), size}
        if required_count is not None:
            boundaries |= {2**power for power in range((size - 1).bit_length())}
        layer_noise = [
            stored.new_empty(size, *stored.shape[1:]).normal_()
            for stored in self.get_stored_layer_noise()
        ]
        return [
            self.render(
                noise[i:j], None if labels is None else labels[i:j], [x[i:j] for x in layer_noise]
            )
            for i, j in pairwise(sorted(boundaries))
            if i < (required_count or size)
        ]

    def iter_chunks(self, count: int) -> Iterator[Batch]:
        """Yield the first ``count`` samples in batches of at most ``CHUNK_SIZE``."""
        for start in range(0, count, CHUNK_SIZE):
            yield self.draw_chunk(start, min(start + CHUNK_SIZE, count))

    def draw_samples(self, count: int) -> Tensor:
        """Return the first ``count`` samples: uint8 ``[count, C, H, W]``, or ``[count, D]``."""
        return torch.cat([batch.samples for batch in self.iter_chunks(count)])


def quantize_samples(samples: Tensor) -> Tensor:
    """Move the result of ``Sampler.render`` to the CPU, and round images to uint8.

    Raises:
        DivergedError: If a sample is not finite.
    """
    if not samples.isfinite().all():
        raise DivergedError('The generator gives non-finite samples.')
    return (samples.round().byte() if samples.ndim == 4 else samples).cpu().contiguous()
