"""The intermediate feature maps of a pretrained timm model."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp.core.frozen_convolution import accelerate_convolutions
from mmgdpp.core.timm_loader import load_timm_model
from mmgdpp.errors import InputError, WeightsUnavailableError


class TimmBackbone(nn.Module):
    """Map RGB or grayscale images in [0, 1] to one feature map ``[B, C, H, W]`` per stage.

    Args:
        name: A timm model name. Its weights are downloaded on first use.
        stages: timm's ``out_indices``. Later stages are not built.
        input_size: The side of the input. A model that splits it into patches would ignore the
            remainder, so for such a model the input is upsampled to a multiple of its stride.
        weights: A local weights file of that model, to use instead of the download.

    Raises:
        InputError: If the model or its weights cannot be loaded.
    """

    upsampling: Tensor | None

    def __init__(
        self, name: str, stages: Sequence[int], input_size: int, weights: str | Path | None = None
    ) -> None:
        import timm  # Not at module level: the other feature sources require only torch.

        super().__init__()
        options: dict = {'weights': weights, 'features_only': True, 'out_indices': tuple(stages)}
        try:
            network = load_timm_model(name, input_size, **options)
        except InputError as error:
            if not weights and not isinstance(error, WeightsUnavailableError):
                raise
            raise type(error)(
                f'GDPP: {error} In a config, `weights` is default_hooks.gdpp.pretrained.weights; '
                'default_hooks.gdpp.features=discriminator needs no download.'
            ) from error
        self.register_buffer('upsampling', None, persistent=False)
        if padding := -input_size % _get_patch_stride(network):
            network = load_timm_model(name, input_size + padding, **options)
            # Unlike that of F.interpolate, a matrix product's gradient is deterministic on CUDA.
            matrix = F.interpolate(torch.eye(input_size)[None], input_size + padding, mode='linear')
            self.upsampling = matrix[0]
        self.network: nn.Module = network
        if timm.models.is_model_in_modules(name.removeprefix('timm/'), ['resnet']):
            _fold_batch_norms(self.network.eval())
        accelerate_convolutions(self.network)
        data_config = timm.data.resolve_model_data_config(self.network)
        self.mean = nn.Buffer(torch.tensor(data_config['mean'])[:, None, None])
        self.std = nn.Buffer(torch.tensor(data_config['std'])[:, None, None])
        self._is_nhwc = getattr(self.network, 'output_fmt', None) == 'NHWC'

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the feature maps of ``images`` ``[B, 1 or 3, H, W]``."""
        if self.upsampling is not None:
            images = self.upsampling.T @ images @ self.upsampling
        inputs = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        maps = self.network(inputs)
        return [stage.permute(0, 3, 1, 2) for stage in maps] if self._is_nhwc else maps


def list_stage_channels(name: str, stages: Sequence[int]) -> list[int]:
    """Return the channel count of each of a timm model's ``stages``, without its weights.

    Raises:
        InputError: If timm has no such model or stage.
    """
    import timm

    try:
        with torch.device('meta'):
            network: Any = timm.create_model(
                name.removeprefix('timm/'), features_only=True, out_indices=tuple(stages)
            )
        return network.feature_info.channels()
    except (RuntimeError, LookupError, AssertionError) as error:
        raise InputError(
            f'timm has no model {name!r} with the stages {list(stages)} ({error}). Correct '
            '`features` or `stages`.'
        ) from error


def _get_patch_stride(network: Any) -> int:
    """Return the last stage's stride if the network has non-overlapping patches, otherwise 1."""
    convs = (module for module in network.modules() if isinstance(module, nn.Conv2d))
    has_patches = any(conv.kernel_size == conv.stride != (1, 1) for conv in convs)
    return max(network.feature_info.reduction()) if has_patches else 1


def _fold_batch_norms(resnet: nn.Module) -> None:
    """Merge each BatchNorm into its convolution, which a ResNet registers directly before it."""
    for parent in list(resnet.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                parent.add_module(conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                parent.add_module(norm_name, nn.Identity())
