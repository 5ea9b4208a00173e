"""The VAE's convolutional encoder."""

from itertools import pairwise

from mmagic.registry import MODELS
from mmcv.cnn import ConvModule
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgdpp.core.constraints import PositiveInt, PowerOfTwoSize, check_arguments
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.models.archs.conv_stack import LEAKY_RELU


@MODELS.register_module()
class ConvEncoder(BaseModule):
    """Downsample an image to 4x4, then predict the mean and log-variance of the latent code.

    It has no BatchNorm, which would hide the collapse of a generated batch from GDPP.

    Args:
        input_scale: Image size, a power of 2.
        noise_size: Width of the latent code.
        in_channels: Number of image channels.
        base_channels: Width of the first convolution. Each later one doubles it.
    """

    traits = NetworkTraits(last_layer='output_layer')

    @check_arguments
    def __init__(
        self,
        input_scale: PowerOfTwoSize,
        noise_size: PositiveInt,
        in_channels: PositiveInt = 3,
        base_channels: PositiveInt = 32,
    ) -> None:
        super().__init__()
        widths = [in_channels] + [base_channels << n for n in range(input_scale.bit_length() - 3)]
        self.downsamples = nn.Sequential(
            *(
                ConvModule(in_width, out_width, 4, 2, 1, act_cfg=LEAKY_RELU)
                for in_width, out_width in pairwise(widths)
            )
        )
        self.output_layer = nn.Conv2d(widths[-1], 2 * noise_size, 4)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Return the mean and log-variance, each ``[B, noise_size]``."""
        return self.output_layer(self.downsamples(images)).flatten(1).chunk(2, 1)
