"""A frozen network that is applied to a random crop of each image."""

import copy
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
from torch import Tensor, nn

from mmgdpp.core.constraints import Constraint, check_arguments, is_in_range, require_number
from mmgdpp.core.gdpp.backbone import TimmBackbone, list_stage_channels
from mmgdpp.errors import InputError

InputSize = Annotated[
    int, Constraint('an integer from 1 to 4096', lambda v: is_in_range(v, int, 1, 4097))
]
CropFraction = Annotated[float, require_number(0.1, 1)]


def resample_random_crops(images: Tensor, size: int, min_crop: float) -> Tensor:
    """Resample a random crop of each image ``[B, C, H, W]`` to ``[B, C, size, size]``.

    The height and width of a crop are each ``min_crop`` to 1 times the image's. The filter is
    triangular and antialiased. Unlike that of ``grid_sample``, the backward pass of the two matrix
    products is deterministic on CUDA.
    """
    matrices = []
    for length in images.shape[2:]:
        extent, offset = torch.rand(2, len(images), 1, 1, 1, device=images.device)
        extent = min_crop + (1 - min_crop) * extent
        targets = (torch.arange(size, device=images.device)[:, None] + 0.5) / size
        centers = ((1 - extent) * offset + extent * targets) * length
        distances = (centers - 0.5 - torch.arange(length, device=images.device)).abs()
        weights = (1 - distances / max(1, length / size)).clamp_min(0)
        matrices.append((weights / weights.sum(-1, keepdim=True)).to(images.dtype))
    return matrices[0] @ images @ matrices[1].mT


class FrozenNetwork(nn.Module):
    """Map images to the feature maps of a network that is never trained or stored.

    The crop keeps a generator from adapting to the network's stride grid. The network is not a
    submodule, so it stays out of its owner's ``state_dict``, ``parameters``, ``train`` and casts.

    Args:
        features: A timm model name, or a module, which is copied. A module maps images in [0, 1]
            to a tensor ``[B, D]`` or ``[B, D, H, W]``, or to a list of those, one per stage.
        weights: For a timm name, a local weights file to use instead of the download.
        stages: For a timm name, the indices of the feature maps to use.
        input_size: The side to which crops are resampled.
        min_crop: The smallest side of a crop, as a fraction of the image's.

    Attributes:
        name: The timm name, or the module's class name.
        device: The device of the latest input, to which the network has moved.

    Raises:
        InputError: If an option is invalid.
    """

    @check_arguments
    def __init__(
        self,
        features: str | nn.Module,
        weights: str | Path | None = None,
        stages: Sequence[int] = (1, 2, 3),
        input_size: InputSize = 64,
        min_crop: CropFraction = 0.95,
    ) -> None:
        super().__init__()
        is_module = isinstance(features, nn.Module)
        if not (isinstance(features, str) or (is_module and weights is None)):
            raise InputError(
                '`features` must be a timm name or a module, and `weights` requires a name; '
                f'got {type(features).__name__} and weights={weights!r}.'
            )
        self._is_timm_model = not is_module
        self.name = features if isinstance(features, str) else type(features).__name__
        self.weights, self.stages = weights, [stages] if isinstance(stages, int) else stages
        self.input_size, self.min_crop = input_size, min_crop
        self.device: torch.device | None = None
        self._loaded: list[nn.Module] = []  # A list hides its element from ``nn.Module``.
        if isinstance(features, nn.Module):
            self._loaded.append(copy.deepcopy(features).eval().requires_grad_(False))

    def load(self) -> nn.Module:
        """Return the network. A timm model is read or downloaded by the first call.

        Raises:
            InputError: If the model or its weights cannot be loaded.
        """
        if not self._loaded:
            with torch.random.fork_rng(devices=[]):
                network = TimmBackbone(self.name, self.stages, self.input_size, self.weights)
            self._loaded.append(network.eval().requires_grad_(False))
        return self._loaded[0]

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return each stage's features of RGB or grayscale ``images`` ``[B, C, H, W]`` in [-1, 1].

        Raises:
            InputError: If the network's output has an unsupported shape.
        """
        network = self.load()
        if self.device != images.device:
            self.device = images.device
            network.to(images.device, torch.float32)
            for parameter in network.parameters():
                if parameter.ndim == 4:
                    parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        crops = resample_random_crops(images.float() / 2 + 0.5, self.input_size, self.min_crop)
        outputs = network(crops)
        stages = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
        for stage in stages:
            if not isinstance(stage, Tensor) or stage.ndim not in (2, 4):
                raise InputError(
                    'The module in `features` must return [B, D], [B, D, H, W] or a list of such '
                    f'tensors, got {getattr(stage, "shape", type(stage).__name__)}.'
                )
        return stages

    def describe(self) -> str:
        """Return the name and the input size, and a timm model's stages."""
        stages = f', stages {", ".join(map(str, self.stages))}' if self._is_timm_model else ''
        return f'{self.name} at {self.input_size} pixels{stages}'

    def compute_channel_counts(self) -> list[int]:
        """Return each stage's number of features, without reading a timm model's weights."""
        if self._is_timm_model:
            return list_stage_channels(self.name, self.stages)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            return [stage.shape[1] for stage in self(torch.zeros(2, 3, 8, 8))]

    def compute_digest(self) -> str:
        """Hash everything that determines the features: layers, weights and crop settings."""
        digest = hashlib.sha256(repr((self.load(), self.input_size, self.min_crop)).encode())
        for tensor in self.load().state_dict().values():
            digest.update(tensor.float().contiguous().numpy(force=True).tobytes())
        return digest.hexdigest()
