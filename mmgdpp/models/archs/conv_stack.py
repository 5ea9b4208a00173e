"""Networks defined by a list of convolutions, as in LD-GAN's Table 1."""

from collections.abc import Sequence

from mmagic.registry import MODELS
from mmcv.cnn import ConvModule
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgdpp.core.constraints import PositiveInt, check_arguments
from mmgdpp.core.linalg import flatten_features
from mmgdpp.core.network_traits import NetworkTraits

LEAKY_RELU = {'type': 'LeakyReLU', 'negative_slope': 0.2}

Layer = tuple[int, int, int]  # Kernel size, stride and output channels.


class DCGANInit(BaseModule):
    """The initialization of Radford et al.: weights N(0, 0.02), BatchNorm scale N(1, 0.02)."""

    def init_weights(self) -> None:
        """Apply DCGAN's initialization, unless ``init_cfg`` is set."""
        if self.init_cfg:
            BaseModule.init_weights(self)
            return
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d):
                if module.weight is not None:
                    nn.init.normal_(module.weight, isinstance(module, nn.BatchNorm2d), 0.02)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)


@MODELS.register_module()
class ConvStackGenerator(DCGANInit):
    """A stack of transposed convolutions.

    Args:
        noise_size: Width of the input noise.
        layers: ``(kernel, stride, channels)`` of each layer. The first outputs a feature map of its
            kernel size; each later one multiplies the size by its stride.
    """

    @check_arguments
    def __init__(self, noise_size: PositiveInt, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.noise_size = channels = noise_size
        self.layers = nn.Sequential()
        for index, (kernel, stride, width) in enumerate(layers):
            padding = (kernel - stride + 1) // 2 if index else 0
            output_padding = 2 * padding - kernel + stride if index else 0
            is_last = index == len(layers) - 1
            self.layers.append(
                nn.ConvTranspose2d(
                    channels, width, kernel, stride, padding, output_padding, bias=is_last
                )
            )
            activation = nn.ReLU() if index else nn.LeakyReLU(0.2)
            self.layers.extend([nn.Tanh()] if is_last else [nn.BatchNorm2d(width), activation])
            channels = width

    def forward(self, noise: Tensor, return_noise: bool = False) -> Tensor:
        """Map noise ``[B, noise_size]`` to images ``[B, C, H, W]``."""
        return self.layers(noise[:, :, None, None])


@MODELS.register_module()
class ConvStackDiscriminator(DCGANInit):
    """A stack of convolutions followed by a linear layer.

    Args:
        input_scale: Image size.
        layers: ``(kernel, stride, channels)`` of each convolution.
        in_channels: Number of image channels.
        out_channels: Number of outputs per image.
    """

    traits = NetworkTraits(last_layer='output_layer')

    @check_arguments
    def __init__(
        self,
        input_scale: PositiveInt,
        layers: Sequence[Layer],
        in_channels: PositiveInt = 3,
        out_channels: PositiveInt = 1,
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        channels, size = in_channels, input_scale
        for index, (kernel, stride, width) in enumerate(layers):
            padding = (kernel - 1) // 2
            norm = {'type': 'BN'} if index else None
            self.layers.append(
                ConvModule(
                    channels, width, kernel, stride, padding, norm_cfg=norm, act_cfg=LEAKY_RELU
                )
            )
            channels, size = width, (size + 2 * padding - kernel) // stride + 1
        self.output_layer = nn.Linear(channels * size * size, out_channels)

    def forward(self, images: Tensor) -> Tensor:
        """Map images ``[B, C, H, W]`` to scores ``[B, out_channels]``."""
        return self.output_layer(flatten_features(self.layers(images)))
