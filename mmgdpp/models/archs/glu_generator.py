"""A generator of upsampling blocks with gated linear units, for any image size."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from mmagic.registry import MODELS
from torch import Tensor, nn

from mmgdpp.core.constraints import (
    Constraint,
    NonNegativeInt,
    PositiveInt,
    check_arguments,
    is_in_range,
)
from mmgdpp.core.gdpp.clusters import encode_clusters
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.errors import InputError
from mmgdpp.models.archs.conv_stack import DCGANInit


def _is_image_size(size: object) -> bool:
    sides = size if isinstance(size, list | tuple) else (size, size)
    return len(sides) == 2 and all(is_in_range(side, int, 8, 1025) for side in sides)


ImageSize = Annotated[
    int | tuple[int, int] | list[int],
    Constraint('an integer from 8 to 1024, or a (height, width) of those', _is_image_size),
]


class UpsamplingConv2d(nn.ConvTranspose2d):
    """Nearest-neighbor upsampling by 2 and a 3x3 convolution, in a quarter of the operations.

    That upsampling inserts zeros and applies a 2x2 box filter, which commutes with the
    convolution. Without the filter, a transposed convolution would draw a checkerboard.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 3, stride=2, bias=False)

    def forward(self, maps: Tensor, output_size: list[int] | None = None) -> Tensor:
        """Map ``[B, C, H, W]`` to ``[B, C', 2H, 2W]``."""
        return F.avg_pool2d(super().forward(maps), 2, stride=1, divisor_override=1)


class GLUBlock(nn.Module):
    """A convolution, BatchNorm and a GLU, which halves the channels.

    With ``noise_size``, a scale and a shift follow that depend on the noise, and so on its label.
    """

    def __init__(self, conv: nn.ConvTranspose2d, noise_size: int = 0) -> None:
        super().__init__()
        self.conv, self.norm = conv, nn.BatchNorm2d(conv.out_channels)
        self.modulation = nn.Conv2d(noise_size, conv.out_channels, 1) if noise_size else None

    def forward(self, maps: Tensor, noise: Tensor) -> Tensor:
        """Transform ``maps`` ``[B, C, H, W]``, given ``noise`` ``[B, Z, 1, 1]``."""
        maps = self.norm(self.conv(maps))
        maps = F.glu(maps.movedim(1, -1)).movedim(-1, 1)  # This order keeps the channels last.
        if self.modulation is None:
            return maps
        scale, shift = self.modulation(noise).chunk(2, 1)
        return torch.addcmul(shift, maps, 1 + scale)


@MODELS.register_module()
class GLUGenerator(DCGANInit):
    """Doubles a grid of about 4x4 until it covers the image, as FastGAN's generator does.

    Layers are named by resolution and do not depend on ``size``, so a larger generator can start
    from the weights of a smaller one.

    Args:
        size: The side of the images, or their height and width.
        noise_size: The width of the input noise.
        width: The number of channels at 64 pixels. Each halving of the side doubles it, up to 8
            times.
        out_channels: The number of image channels.
        num_clusters: The number of noise columns that select a cluster. ``GDPPHook`` on pretrained
            features then assigns a cluster of the real images to each.

    Raises:
        InputError: If an argument is out of range.
    """

    traits = NetworkTraits(resolution_layers=('blocks', 'to_image'), has_clusters=True)

    @check_arguments
    def __init__(
        self,
        size: ImageSize,
        noise_size: PositiveInt = 64,
        width: PositiveInt = 64,
        out_channels: PositiveInt = 3,
        num_clusters: NonNegativeInt = 0,
    ) -> None:
        super().__init__()
        if num_clusters >= noise_size:
            raise InputError(
                f'model.generator.num_clusters={num_clusters} uses that many noise columns, and '
                f'noise_size is {noise_size}. Raise model.noise_size, or lower num_clusters.'
            )
        self.size = (size, size) if isinstance(size, int) else tuple(size)
        self.noise_size, self.num_clusters = noise_size, num_clusters
        factor = 1 << (min(self.size).bit_length() - 3)
        grid_height, grid_width = (math.ceil(side / factor) for side in self.size)
        resolutions = [4 << index for index in range(factor.bit_length())]
        channels = {side: max(4, min(8 * width, 64 * width // side)) for side in resolutions}
        first = nn.ConvTranspose2d(
            noise_size, 2 * channels[4], (grid_height, grid_width), bias=False
        )
        self.blocks = nn.ModuleDict({'4': GLUBlock(first)})
        for side in resolutions[1:]:
            conv = UpsamplingConv2d(channels[side // 2], 2 * channels[side])
            self.blocks[str(side)] = GLUBlock(conv, noise_size)
        to_image = nn.Conv2d(channels[resolutions[-1]], out_channels, 3, padding=1)
        self.to_image = nn.ModuleDict({str(resolutions[-1]): to_image})

    def forward(self, noise: Tensor, return_noise: bool = False) -> Tensor:
        """Map noise ``[B, noise_size]`` to images ``[B, C, H, W]`` in [-1, 1]."""
        if self.num_clusters:
            noise = encode_clusters(noise, self.num_clusters)
        maps = noise = noise[:, :, None, None]
        for block in self.blocks.values():
            maps = block(maps, noise)
        [to_image] = self.to_image.values()
        return to_image(maps)[:, :, : self.size[0], : self.size[1]].tanh()
