"""Overrides of MMagic's WGAN-GP networks, with the same state dicts at ``width=64``."""

from typing import Any

from mmagic.models.editors import wgan_gp
from mmcv.cnn import ConvModule
from torch import nn

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.constraints import PositiveInt, check_arguments


def _compute_channels_per_scale(width: int) -> dict[str, int]:
    """Scale MMagic's channel table to ``width`` channels at 64 pixels; extend it to 1024."""
    return {str(2**n): max(4, min(8 * width, 64 * width // 2**n)) for n in range(2, 11)}


@register_override
class WGANGPGenerator(wgan_gp.WGANGPGenerator):
    """MMagic's generator with a configurable width and number of image channels.

    Args:
        width: Number of channels at 64 pixels. MMagic's is 64.
        out_channels: Number of image channels.
    """

    @check_arguments
    def __init__(
        self, *args: Any, width: PositiveInt = 64, out_channels: PositiveInt = 3, **kwargs: Any
    ) -> None:
        self._default_channels_per_scale = channels = _compute_channels_per_scale(width)
        super().__init__(*args, **kwargs)
        if width != 64:
            self.conv_blocks[0] = ConvModule(channels['4'], channels['4'], **self.conv_module_cfg)
        if out_channels != 3:
            last_width = channels[str(self.out_scale)]
            self.to_rgb = ConvModule(last_width, out_channels, 1, act_cfg={'type': 'Tanh'})


@register_override
class WGANGPDiscriminator(wgan_gp.WGANGPDiscriminator):
    """MMagic's discriminator with a configurable width. It applies ``in_channel``.

    Args:
        width: Number of channels at 64 pixels. MMagic's is 64.
    """

    from_rgb: ConvModule

    @check_arguments
    def __init__(self, *args: Any, width: PositiveInt = 64, **kwargs: Any) -> None:
        self._default_channels_per_scale = _compute_channels_per_scale(width)
        super().__init__(*args, **kwargs)
        if self.in_channel != 3:
            self.from_rgb.conv = nn.Conv2d(self.in_channel, self.from_rgb.out_channels, 1)
            self.from_rgb.init_weights()
