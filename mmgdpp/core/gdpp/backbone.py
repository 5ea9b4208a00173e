"""The intermediate feature maps of a pretrained timm model."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from mmgdpp.errors import InputError


class TimmBackbone(nn.Module):
    """Map RGB or grayscale images in [0, 1] to one feature map ``[B, C, H, W]`` per stage.

    Args:
        name: A timm model name. Its weights are downloaded on first use.
        stages: timm's ``out_indices``. Later stages are not built.
        input_size: The side of the input, for models that are built for one size.
        weights: A local weights file of that model, to use instead of the download.

    Raises:
        InputError: If the model or its weights cannot be loaded.
    """

    def __init__(
        self, name: str, stages: Sequence[int], input_size: int, weights: str | Path | None = None
    ) -> None:
        import timm  # Not at module level: the other feature sources require only torch.

        super().__init__()
        name = name.removeprefix('timm/')
        try:
            config = timm.models.get_pretrained_cfg(name)
            self.network: nn.Module = timm.create_model(
                name,
                pretrained=True,
                pretrained_cfg_overlay={'file': str(weights)} if weights else None,
                features_only=True,
                out_indices=tuple(stages),
                img_size=input_size if config and config.fixed_input_size else None,
            )
        except Exception as error:  # The hub client has a separate type for each failure.
            raise InputError(
                f'GDPP cannot load stages {list(stages)} of the timm model {name!r}: '
                f'{str(error).partition(chr(10))[0]}\nCheck the name. Without a network, copy its '
                'model.safetensors from the Hugging Face Hub and set '
                'default_hooks.gdpp.pretrained.weights to that file (in GDPPRegularizer, weights), '
                'or set default_hooks.gdpp.features=discriminator.'
            ) from error
        if timm.models.is_model_in_modules(name, ['resnet']):
            _fold_batch_norms(self.network.eval())
        data_config = timm.data.resolve_model_data_config(self.network)
        self.mean = nn.Buffer(torch.tensor(data_config['mean'])[:, None, None])
        self.std = nn.Buffer(torch.tensor(data_config['std'])[:, None, None])
        self._is_nhwc = getattr(self.network, 'output_fmt', None) == 'NHWC'

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the feature maps of ``images`` ``[B, 1 or 3, H, W]``."""
        inputs = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        maps = self.network(inputs)
        return [stage.permute(0, 3, 1, 2) for stage in maps] if self._is_nhwc else maps


def _fold_batch_norms(resnet: nn.Module) -> None:
    """Merge each BatchNorm into its convolution, which a ResNet registers directly before it."""
    for parent in list(resnet.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                parent.add_module(conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                parent.add_module(norm_name, nn.Identity())
