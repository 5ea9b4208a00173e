"""Small critics on a frozen network's feature maps (Sauer et al. 2021)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from mmagic.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgdpp.core.constraints import PositiveInt, check_arguments
from mmgdpp.core.frozen_network import CropFraction, FrozenNetwork, InputSize
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.datasets.base import swap_red_blue
from mmgdpp.models.feature_networks import build_feature_network


class Critic(nn.Module):
    """Strided convolutions, then a score or an ``LDAHead``'s features for each position.

    Args:
        channels: The number of input channels.
        downsampling_count: The number of strided convolutions. At 0, one convolution has stride 1.
        width: The number of channels of the first convolution. Each later one doubles it.
        num_classes: If not 0, each score includes a projection onto the label's embedding, or the
            LDA has a real and a generated class for each label.
        head: The options of the ``LDAHead``, or None for a score.
    """

    def __init__(
        self,
        channels: int,
        downsampling_count: int,
        width: int,
        num_classes: int,
        head: dict | None,
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for stride in [2] * downsampling_count or [1]:
            conv = nn.Conv2d(channels, width, 2 + stride, stride, 1)
            self.layers.extend([conv, nn.BatchNorm2d(width), nn.LeakyReLU(0.2, inplace=True)])
            channels, width = width, 2 * width
        self.output_layer: nn.Module = nn.Linear(channels, 1)
        self.embedding: nn.Embedding | None = None
        if head is not None:
            sizes = {'in_features': channels, 'num_classes': 2 * max(1, num_classes)}
            self.output_layer = MODELS.build({'type': 'LDAHead', 'num_features': 32} | head | sizes)
        elif num_classes:
            self.embedding = nn.Embedding(num_classes, channels)
            nn.init.zeros_(self.embedding.weight)

    def forward(self, maps: Tensor, labels: Tensor | None) -> Tensor:
        """Map ``[B, C, H, W]`` and class indices ``[B]`` to outputs ``[B, M, H', W']``."""
        hidden = self.layers(maps).movedim(1, -1)
        outputs = self.output_layer(hidden.flatten(0, 2)).unflatten(0, hidden.shape[:3])
        if self.embedding is not None:
            outputs = outputs + hidden @ self.embedding(labels)[:, None, :, None]
        return outputs.movedim(-1, 1)


@MODELS.register_module()
class ProjectedDiscriminator(BaseModule):
    """One critic for each stage of a frozen network, whose weights are neither trained nor stored.

    Args:
        features: A timm model name, or a module or its config, as for ``GDPPHook``.
        width: The number of channels of each critic's first layer. Each later one doubles it.
        num_classes: The number of classes, if the critics are to receive labels.
        channel_order: That of the input. MMagic's preprocessor gives BGR by default.
        weights: For a timm name, a local weights file to use instead of the download.
        stages: For a timm name, the indices of the feature maps to use.
        input_size: The side of the frozen network's input.
        min_crop: The smallest side of its random crop, as a fraction of the image's.
        head: The options of an ``LDAHead`` in which each critic ends. ``ProjectedGAN`` sets it.
    """

    traits = NetworkTraits(input_layer='input_layer')

    @check_arguments
    def __init__(
        self,
        features: str | dict | nn.Module = 'resnet18.tv_in1k',
        width: PositiveInt = 64,
        num_classes: int | None = None,
        channel_order: Literal['RGB', 'BGR'] = 'BGR',
        weights: str | Path | None = None,
        stages: Sequence[int] = (1, 2, 3, 4),
        input_size: InputSize = 128,
        min_crop: CropFraction = 0.95,
        head: dict | None = None,
    ) -> None:
        super().__init__()
        self.channel_order = channel_order
        self.input_layer = nn.Identity()  # Augmentation applies here.
        self.network = FrozenNetwork(
            build_feature_network(features), weights, stages, input_size, min_crop
        )
        channel_counts = self.network.compute_channel_counts()
        self.critics = nn.ModuleList(
            Critic(count, len(channel_counts) - 1 - index, width, num_classes or 0, head)
            for index, count in enumerate(channel_counts)
        )

    def init_weights(self) -> None:
        """Load the frozen network, so that a failed download stops a run before its first step."""
        self.network.load()

    def extract_maps(self, images: Tensor) -> list[Tensor]:
        """Return the frozen network's feature maps of ``images`` ``[B, C, H, W]`` in [-1, 1]."""
        images = self.input_layer(images)
        return self.network(images if self.channel_order == 'RGB' else swap_red_blue(images))

    def forward(self, inputs: Tensor | list[Tensor], label: Tensor | None = None) -> Tensor:
        """Map images, or the result of ``extract_maps``, to ``[B, critics, positions, M]``."""
        maps = self.extract_maps(inputs) if isinstance(inputs, Tensor) else inputs
        outputs = [critic(x, label) for critic, x in zip(self.critics, maps, strict=True)]
        grid = min(output.shape[2:] for output in outputs)
        outputs = [x if x.shape[2:] == grid else F.adaptive_avg_pool2d(x, grid) for x in outputs]
        return torch.stack(outputs, 1).flatten(3).mT.float()
