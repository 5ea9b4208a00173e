"""Progressive growing for a GAN that implements ``train_step`` itself."""

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from mmagic.models.base_models import BaseGAN
from mmagic.models.editors.pggan import ProgressiveGrowingGAN
from mmagic.structures import DataSample
from mmengine.dist import get_world_size
from mmengine.optim import OptimWrapper, OptimWrapperDict
from torch import Tensor, nn

from mmgdpp.core.constraints import PositiveFloat
from mmgdpp.errors import InputError
from mmgdpp.models.gans.growth_schedule import GrowthSchedule, KimgsPerScale


class ProgressiveGrowth(nn.Module):
    """A mixin that advances PGGAN's growth buffers without reading them from the device.

    Attributes:
        growth_schedule: None if the model does not grow.
    """

    growth_schedule: GrowthSchedule | None = None
    shown_nkimg: Tensor
    _curr_transition_weight: Tensor
    _curr_scale_int: Tensor
    _next_scale_int: Tensor
    _interpolation_options: dict[str, Any]
    _training_scale: int | None = None
    _shown_kimgs = 0.0  # Host copy of ``shown_nkimg``.

    if TYPE_CHECKING:  # The other attributes come from MMagic's untyped base class.

        def __getattr__(self, name: str) -> Any: ...

    def get_next_scale(self) -> int | None:
        """Return the resolution of the next iteration, or None if the model does not grow."""
        schedule = self.growth_schedule
        return schedule.scales[schedule.get_stage(self._shown_kimgs)][0] if schedule else None

    def advance_growth(self, batch_size: int) -> dict[str, float]:
        """Set the scale and transition weight of this iteration, and count its images.

        Args:
            batch_size: Number of real images on this rank.

        Returns:
            The values to log; empty if the model does not grow.
        """
        self._training_scale = scale = self.get_next_scale()
        if self.growth_schedule is None or scale is None:
            return {}
        transition_weight = self.growth_schedule.get_transition_weight(self._shown_kimgs)
        new_kimgs = batch_size * get_world_size() / 1000
        # Rounded as the buffer is, so that a resumed run continues exactly.
        self._shown_kimgs = float(np.float32(self._shown_kimgs) + np.float32(new_kimgs))
        self.shown_nkimg.fill_(self._shown_kimgs)
        self._curr_transition_weight.fill_(transition_weight)
        self._curr_scale_int.fill_(scale)
        self._next_scale_int.fill_(self.get_next_scale() or scale)
        return {
            'shown_nkimg': self._shown_kimgs,
            'curr_scale': scale,
            'transition_weight': transition_weight,
        }

    def resize_real_images(self, images: Tensor) -> Tensor:
        """Downsample ``images`` of shape ``[B, C, H, W]`` to the current scale.

        Raises:
            InputError: If ``images`` are smaller than the current scale.
        """
        scale = self._training_scale
        if scale is None or images.shape[2:] == (scale, scale):
            return images
        if min(images.shape[2:]) < scale:
            raise InputError(
                f'The real images have size {list(images.shape[2:])}, but model.nkimgs_per_scale '
                f'has reached scale {scale}. Load larger images or remove that scale.'
            )
        return F.interpolate(images, size=(scale, scale), **self._interpolation_options)

    def get_optim_wrapper(self, optim_wrappers: OptimWrapperDict, network: str) -> OptimWrapper:
        """Return the optimizer wrapper of ``network``. PGGAN has one for each scale."""
        scale = self._training_scale
        return optim_wrappers[network if scale is None else f'{network}_{scale}']

    def _load_from_state_dict(self, *args: Any) -> None:
        super()._load_from_state_dict(*args)
        if self.growth_schedule is not None:
            self._shown_kimgs = self.shown_nkimg.item()


class OptionallyProgressiveGAN(ProgressiveGrowth, BaseGAN):
    """A GAN that grows PGGAN's networks if ``nkimgs_per_scale`` is set.

    It then has the arguments and buffers of ``ProgressiveGrowingGAN``, so that PGGAN's configs,
    optimizer constructor and data hook apply unchanged.

    Args:
        nkimgs_per_scale: Thousands of images to train on at each resolution.
        transition_kimgs: Thousands of images over which a new block fades in; by default 600.
        interp_real: Arguments of ``F.interpolate`` for downsampling real images.
        prev_stage: Must be 0 to train, since the stage is derived from the ``shown_nkimg`` buffer.
        **kwargs: As for MMagic's ``BaseGAN``.
    """

    def __init__(
        self,
        *args: Any,
        nkimgs_per_scale: KimgsPerScale | None = None,
        transition_kimgs: PositiveFloat | None = None,
        interp_real: dict | None = None,
        prev_stage: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        options = {'transition_kimgs': transition_kimgs, 'interp_real': interp_real}
        self._growth_option_names = [name for name, value in options.items() if value is not None]
        self._previous_stage = prev_stage
        if nkimgs_per_scale is None:
            return
        if 'transition_weight' not in inspect.signature(self.generator.forward).parameters:
            raise InputError(
                f'model.nkimgs_per_scale is set, but {type(self.generator).__name__} cannot grow. '
                "Remove that key, or use PGGAN's networks."
            )
        max_scale = getattr(self.generator, 'out_scale', None) or self.generator.out_size
        self.growth_schedule = GrowthSchedule(nkimgs_per_scale, max_scale, transition_kimgs or 600)
        self.scales = self.growth_schedule.scales
        self._interpolation_options = (
            {'mode': 'bilinear', 'align_corners': True} if interp_real is None else interp_real
        )
        self.register_buffer('shown_nkimg', torch.tensor(0.0))
        self.register_buffer('_curr_transition_weight', torch.tensor(1.0))
        self.register_buffer('_next_scale_int', torch.tensor(self.scales[0][0]).int())
        self.register_buffer('_curr_scale_int', torch.tensor(self.scales[-1][0]).int())

    def check_growth_options(self) -> None:
        """Raise ``InputError`` if a growth option is set and would have no effect."""
        if self.growth_schedule is None and self._growth_option_names:
            raise InputError(
                f'model.{self._growth_option_names[0]} has no effect without '
                'model.nkimgs_per_scale. Remove that key.'
            )
        if self._previous_stage:
            raise InputError(
                'model.prev_stage has no effect: the stage follows from the number of images '
                'shown, which checkpoints store. Remove that key.'
            )

    def get_growth_kwargs(self) -> dict[str, int | Tensor]:
        """Return the networks' ``curr_scale`` and ``transition_weight``, if the model grows."""
        if self.growth_schedule is None:
            return {}
        return {
            'curr_scale': self._training_scale or int(self._curr_scale_int),
            'transition_weight': self._curr_transition_weight,
        }

    def forward(
        self, inputs: Tensor | dict, data_samples: list | None = None, mode: str | None = None
    ) -> list[DataSample]:
        """Generate samples. ``inputs`` may override ``curr_scale`` and ``transition_weight``."""
        if growth_kwargs := self.get_growth_kwargs():
            inputs = {'noise': inputs} if isinstance(inputs, Tensor) else inputs
            overrides = {key: inputs[key] for key in growth_kwargs if inputs.get(key) is not None}
            inputs = {**inputs, 'sample_kwargs': growth_kwargs | overrides}
        return super().forward(inputs, data_samples, mode)


def is_progressive(model: nn.Module) -> bool:
    """Return whether ``model`` is a PGGAN or grows like one."""
    if isinstance(model, OptionallyProgressiveGAN):
        return model.growth_schedule is not None
    return isinstance(model, ProgressiveGrowingGAN)
