"""Let ADA's pipeline run under autocast and the R1 regularizer.

R1 needs the second derivative of ``grid_sample``, which MMagic supplies only up to torch 1.10.
Autocast would round the pipeline's coordinates, and return a dtype that the next layer rejects.
"""

import importlib
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class _GridSample(torch.autograd.Function):
    """Bilinear sampling at a fixed grid, which is linear in the images."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, grid: Tensor) -> Tensor:
        ctx.save_for_backward(images, grid)
        return F.grid_sample(images, grid, align_corners=False)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        images, grid = ctx.saved_tensors
        return _GridSampleTranspose.apply(gradient, images.detach(), grid), None


class _GridSampleTranspose(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradient: Tensor, images: Tensor, grid: Tensor) -> Tensor:
        ctx.save_for_backward(grid)
        backward = torch.ops.aten.grid_sampler_2d_backward
        return backward(gradient, images, grid, 0, 0, False, [True, False])[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _GridSample.apply(gradient, *ctx.saved_tensors), None, None


def sample_grid(images: Tensor, grid: Tensor) -> Tensor:
    """Sample ``images`` ``[B, C, H, W]`` at the constant ``grid`` ``[B, H', W', 2]``."""
    return _GridSample.apply(images, grid)


def install() -> None:
    """Replace the ``grid_sample`` that ADA's pipeline calls, and run the pipeline in float32."""
    module = importlib.import_module('mmagic.models.editors.stylegan2.ada.grid_sample_gradfix')
    vars(module)['grid_sample'] = sample_grid
    pipeline = importlib.import_module('mmagic.models.editors.stylegan2.ada.augment').AugmentPipe
    upstream_forward = pipeline.forward

    def forward(self: nn.Module, images: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return upstream_forward(self, images.float(), *args, **kwargs)

    pipeline.forward = forward
