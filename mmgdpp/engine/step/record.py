"""The images, labels and features of one training step."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from mmagic.structures import DataSample
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmgdpp.core.feature_tap import FeatureTap
from mmgdpp.core.frozen_network import FrozenNetwork
from mmgdpp.core.gdpp.clusters import decode_clusters
from mmgdpp.core.module_state import preserve_buffers
from mmgdpp.datasets.base import swap_red_blue
from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import get_cluster_count, get_generated_classes
from mmgdpp.utils.model_wrappers import unwrap_module


class GeneratorStep:
    """What a ``GeneratorTerm`` may read. ``StepAdapter`` records it while the model's step runs.

    Images are ``[B, C, H, W]``, in the channel order and the value range of the model's networks.

    Attributes:
        model: The model, without its distributed wrapper.
        real_images: The real batch.
        real_outputs: The discriminator's output for the real batch in its latest update, if any.
        fake_outputs: Its output for the generated batch in that update, if any.
        log_vars: The values to log for this generator update, to which a term may add.
    """

    real_images: Tensor

    def __init__(self, model: BaseModel) -> None:
        self.model = model
        self.real_outputs: Any = None
        self.fake_outputs: Any = None
        self.log_vars: dict[str, Tensor] = {}
        self._data_samples = DataSample()
        self._generator_call: tuple[tuple, dict, Tensor] | None = None
        self._real_call: tuple[tuple, dict] = ((), {})
        self._real_features: dict[FeatureTap, Tensor | None] = {}
        self._feature_maps: dict[FrozenNetwork, list[Tensor]] = {}
        # The model's own passes are of use only if its images are in RGB order.
        is_rgb = getattr(model.data_preprocessor, 'output_channel_order', None) == 'RGB'
        self._model_networks = [
            m for m in model.modules() if is_rgb and isinstance(m, FrozenNetwork)
        ]

    @property
    def fake_images(self) -> Tensor:
        """The generator's latest differentiable output: for a VAE, the reconstructions."""
        return self._get_generator_call()[2]

    @property
    def real_labels(self) -> Tensor | None:
        """The class of each real image, ``[B]``, or None if the dataset has no labels."""
        has_labels = 'gt_label' in self._data_samples
        return self._data_samples.gt_label.label.flatten() if has_labels else None

    @property
    def fake_labels(self) -> Tensor | None:
        """The class of each generated image, ``[B]``, or None if the model is unconditional."""
        if get_generated_classes(self.model):
            return self.model.decode_classes(self._get_fake_noise())[1]
        return self._get_generator_call()[1].get('label')

    @property
    def fake_clusters(self) -> Tensor:
        """The cluster that each image's noise selects, ``[B]``, if the generator has clusters."""
        return decode_clusters(self._get_fake_noise(), get_cluster_count(self.model))

    def convert_to_rgb(self, images: Tensor) -> Tensor:
        """Return the model's ``images`` as RGB in [-1, 1]. Values beyond that keep a gradient."""
        preprocessor = self.model.data_preprocessor
        images = (images.float() * preprocessor.std + preprocessor.mean) / 127.5 - 1
        return images if preprocessor.output_channel_order == 'RGB' else swap_red_blue(images)

    def get_feature_maps(self, network: FrozenNetwork, rgb_images: Tensor) -> list[Tensor]:
        """Return the maps of the generated batch, running ``network`` only if nobody has yet.

        Args:
            network: A network of the model's or of a term's.
            rgb_images: The first images of ``convert_to_rgb(fake_images)``, or all of them.
        """
        maps = self._feature_maps.get(network)
        if maps is None or len(maps[0]) < len(rgb_images):
            maps = self._feature_maps[network] = network(rgb_images)
        is_whole_batch = len(maps[0]) == len(rgb_images)
        return maps if is_whole_batch else [stage[: len(rgb_images)] for stage in maps]

    def add_tap(self, network: nn.Module, layer: str | None) -> FeatureTap:
        """Return a tap that records the input of a layer of ``network`` in every update."""
        tap = FeatureTap(network, layer)
        self._real_features[tap] = None
        return tap

    def get_real_features(self, tap: FeatureTap, reuse: bool = True) -> Tensor:
        """Return a discriminator tap's features of the real batch.

        With ``reuse`` they come from the discriminator's update, if that passed the batch alone.
        Otherwise the discriminator runs again, which leaves its buffers unchanged.
        """
        if reuse and (features := self._real_features[tap]) is not None:
            return features
        discriminator, (args, kwargs) = unwrap_module(self.model.discriminator), self._real_call
        with torch.no_grad(), preserve_buffers(discriminator):
            discriminator(*args, **kwargs)
        return tap.features

    @contextmanager
    def record_step(self) -> Iterator[None]:
        """Record the generated batch and its feature maps, in whichever update computes them."""

        def record_images(_: nn.Module, args: tuple, kwargs: dict, output: object) -> None:
            if isinstance(output, Tensor) and output.requires_grad:
                self._generator_call, self._feature_maps = (args, kwargs, output), {}

        def record_maps(network: FrozenNetwork, args: tuple, maps: list[Tensor]) -> None:
            if self._generator_call and args[0] is self.fake_images:  # Not if it is augmented.
                self._feature_maps[network] = maps

        with ExitStack() as hooks:
            generator = unwrap_module(self.model.generator)
            hooks.enter_context(generator.register_forward_hook(record_images, with_kwargs=True))
            for network in self._model_networks:
                hooks.enter_context(network.register_forward_hook(record_maps))
            yield
        self._generator_call, self._feature_maps = None, {}

    @contextmanager
    def record_update(self, inputs: Tensor | dict, data_samples: DataSample) -> Iterator[None]:
        """Record the real batch among an update's arguments, and activate the taps."""
        images = inputs if isinstance(inputs, Tensor) else inputs.get('img')  # PGGAN resizes it.
        self.real_images = data_samples.gt_img if images is None else images
        self._data_samples, self.log_vars = data_samples, {}
        with ExitStack() as taps:
            for tap in self._real_features:
                taps.enter_context(tap)
            yield
        for tap in self._real_features:
            tap.calls.clear()

    @contextmanager
    def record_discriminator_calls(self) -> Iterator[None]:
        """Record the first real and the first generated call. Later ones belong to penalties."""
        self.real_outputs = self.fake_outputs = None
        self._real_call = ((self.real_images,), {})
        self._real_features = dict.fromkeys(self._real_features)
        calls = []

        def record_arguments(_: nn.Module, args: tuple, kwargs: dict) -> None:
            calls.append((args, kwargs))  # Before any other hook has augmented them.

        def record_output(_: nn.Module, augmented_args: tuple, output: object) -> None:
            args, kwargs = calls.pop()
            if not any(value is self.real_images for value in (*args, *kwargs.values())):
                self.fake_outputs = output if self.fake_outputs is None else self.fake_outputs
            elif self.real_outputs is None:
                self.real_outputs, self._real_call = output, (args, kwargs)
                self._real_features = {tap: tap.features.detach() for tap in self._real_features}

        network = unwrap_module(self.model.discriminator)
        with (
            network.register_forward_pre_hook(record_arguments, prepend=True, with_kwargs=True),
            network.register_forward_hook(record_output),
        ):
            yield

    def _get_fake_noise(self) -> Tensor:
        args, kwargs, _ = self._get_generator_call()
        return args[0] if args else kwargs['noise']

    def _get_generator_call(self) -> tuple[tuple, dict, Tensor]:
        if self._generator_call is None:
            raise InputError(
                "No generated images were found: the generator's forward pass must return a "
                "tensor. Use GDPPRegularizer in train_generator, or features='discriminator'."
            )
        return self._generator_call
