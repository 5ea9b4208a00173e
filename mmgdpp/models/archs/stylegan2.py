"""MMagic's StyleGAN2 networks with a configurable number of channels."""

from itertools import pairwise
from typing import Any

from mmagic.models.editors.stylegan1 import EqualLinearActModule
from mmagic.models.editors.stylegan2 import StyleGAN2Discriminator, StyleGAN2Generator
from mmagic.models.editors.stylegan2.stylegan2_modules import ConvDownLayer, ResBlock
from mmagic.registry import MODELS
from torch import nn

from mmgdpp.core.constraints import PositiveInt, PowerOfTwoSize


def _compute_channels(width: int, scale: int) -> int:
    """Return the channel count at ``scale`` pixels. ``width=128`` gives MMagic's defaults."""
    return max(4, min(4 * width, 256 * width // scale))


@MODELS.register_module()
class ScalableStyleGAN2Generator(StyleGAN2Generator):
    """MMagic's generator, whose channel table is fixed at 512 up to 32 pixels.

    Args:
        width: A quarter of the channel count up to 64 pixels. MMagic's is 128.
        **kwargs: As for ``StyleGAN2Generator``. ``width`` replaces ``channel_multiplier``.
    """

    def __init__(self, width: PositiveInt, **kwargs: Any) -> None:
        self._width = width
        super().__init__(**kwargs)

    @property
    def channels(self) -> dict[int, int]:
        """The channel count at each scale. The parent assigns this before it builds its layers."""
        return self._channels

    @channels.setter
    def channels(self, upstream_channels: dict[int, int]) -> None:
        self._channels = {
            scale: _compute_channels(self._width, scale) for scale in upstream_channels
        }


@MODELS.register_module()
class ScalableStyleGAN2Discriminator(StyleGAN2Discriminator):
    """MMagic's unconditional discriminator, whose channel table is fixed at 512 up to 32 pixels.

    Args:
        width: As for ``ScalableStyleGAN2Generator``.
        in_size: The side of the images.
        img_channels: The number of image channels.
        group_size: The group size of the minibatch standard deviation.
    """

    def __init__(
        self,
        width: PositiveInt,
        in_size: PowerOfTwoSize,
        img_channels: int = 3,
        group_size: PositiveInt = 4,
    ) -> None:
        super().__init__(in_size=4, mbstd_cfg={'group_size': group_size, 'channel_groups': 1})
        channels = [_compute_channels(width, 2**n) for n in range(in_size.bit_length() - 1, 1, -1)]
        self.convs = nn.Sequential(
            ConvDownLayer(img_channels, channels[0], 1),
            *(ResBlock(*pair) for pair in pairwise(channels)),
        )
        last = channels[-1]
        self.final_conv = ConvDownLayer(last + 1, last, 3)
        self.final_linear = nn.Sequential(
            EqualLinearActModule(16 * last, last, act_cfg={'type': 'fused_bias'}),
            EqualLinearActModule(last, 1),
        )
