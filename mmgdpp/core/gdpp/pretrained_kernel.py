"""GDPP on a frozen φ: the whole dataset's kernel against a moving average of the generator's.

For each stage of φ, the rows x are standardized by the real data's statistics and extended by a
constant 1, so that the second moment M = E[x xᵀ] includes the mean. The loss is the sum over
stages of the log-determinant divergence between M_real and M_fake, with α = 1 / ``epsilon``.
Stages of pixel statistics follow the network's.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp.core.checks import check_range
from mmgdpp.core.distributed import average_in_place
from mmgdpp.core.frozen_network import FrozenNetwork
from mmgdpp.core.gdpp.stage_target import StageTarget, sum_outer_products
from mmgdpp.core.gdpp.stages import PIXEL_EPSILON, convert_to_rows, extract_pixel_stages
from mmgdpp.errors import InputError

# Returns ``network(images)``, possibly from an earlier pass.
MapGetter = Callable[[FrozenNetwork, Tensor], list[Tensor]]


class PretrainedKernel:
    """The real and the generated kernel of a frozen network, and the divergence between them.

    Args:
        features: A timm model name or a module, as for ``FrozenNetwork``.
        distributed: Whether to average the moments over all ranks.
        max_samples: The number of images per batch and rank that pass through the network.
        epsilon: The ridge of the network's moments. Directions with less variance have little
            influence.
        decay: The decay per call of the generated moments' moving average.
        batch_weight: The current batch's additional weight in the generated moments. It damps
            the oscillation that the moving average's lag causes.
        pixel_stages: Whether to add the stages of ``extract_pixel_stages``.
        **network_options: As for ``FrozenNetwork``.

    Attributes:
        real_moments: The target that ``set_real_moments`` sets; empty before that call.
        average: The generated moments of all stages and their total weight, as one vector that
            is updated in place.

    Raises:
        InputError: If an option is invalid, or the network cannot be loaded.
    """

    name, default_ratio = 'gdpp_pretrained', 30

    def __init__(
        self,
        features: str | nn.Module,
        distributed: bool = True,
        max_samples: int = 16,
        epsilon: float = 0.1,
        decay: float = 0.9,
        batch_weight: float = 0.25,
        pixel_stages: bool = True,
        **network_options: Any,
    ) -> None:
        check_pretrained_options(network_options)
        check_range('max_samples', max_samples, int, 1)
        check_range('epsilon', epsilon, float, 1e-3, 1e3)  # Below that, float32 is insufficient.
        check_range('decay', decay, float, 0, 0.9999)
        check_range('batch_weight', batch_weight, float, 0, 1)
        if not isinstance(pixel_stages, bool):
            raise InputError(f'GDPP: `pixel_stages` must be True or False, got {pixel_stages!r}.')
        self.network = FrozenNetwork(features, **network_options)
        self.network.load()
        self.distributed, self.max_samples = distributed, max_samples
        self.epsilon, self.decay, self.batch_weight = epsilon, decay, batch_weight
        self.pixel_stages = pixel_stages
        self._reset([])

    def fit(self, real_batches: Iterable[Tensor]) -> None:
        """Check a user's real images, and set the target to their moments."""
        moments = self.compute_moments(map(_check_images, real_batches))
        assert self.network.device
        self.set_real_moments(moments, self.network.device)

    def compute_terms(self, fake: Tensor, real: Tensor | None) -> dict[str, Tensor]:
        """Check a user's generated images, and return the result of ``compute_loss`` by name."""
        if real is not None:
            raise InputError(
                'With `features`, GDPPRegularizer does not take `real`. Pass real images to fit.'
            )
        return {'pretrained': self.compute_loss(_check_images(fake))}

    @torch.no_grad()
    def compute_moments(self, batches: Iterable[Tensor]) -> list[Tensor]:
        """Compute E[x xᵀ] of each stage's unstandardized rows, ``[D + 1, D + 1]`` on the CPU.

        Args:
            batches: Images ``[B, C, H, W]`` in [-1, 1].

        Raises:
            InputError: If there is no image, or the features are not finite.
        """
        totals: dict[int, Tensor] = {}
        for images in batches:
            with torch.autocast(images.device.type, enabled=False):
                for index, (rows, _) in enumerate(self._extract_stages(images)):
                    totals[index] = totals.get(index, 0) + sum_outer_products(rows)
        if not totals or not all(total.isfinite().all() for total in totals.values()):
            raise InputError('GDPP requires at least one real image, with finite features.')
        return [total / total[-1, -1] for total in totals.values()]

    def set_real_moments(self, moments: Sequence[Tensor], device: torch.device) -> None:
        """Set the target to the result of ``compute_moments``, and reset the moving average.

        With ``distributed``, the target is the mean of all ranks' moments, computed on ``device``.
        """
        copies = [moment.to(device, copy=True) for moment in moments]
        if self.distributed:
            average_in_place(copies)
        self._reset(copies)

    def compute_loss(self, images: Tensor, get_maps: MapGetter = FrozenNetwork.__call__) -> Tensor:
        """Add generated ``images`` ``[B, C, H, W]`` in [-1, 1] to the average; return the loss.

        The value is the divergence of the moving average, interpolated toward the batch by
        ``batch_weight``. The gradient is that of the batch's moments at that point, so its scale
        is independent of ``decay``. A batch with non-finite features leaves the average unchanged
        and gives a non-finite loss.

        Raises:
            InputError: If the real moments are not set.
        """
        if not self.real_moments:
            raise InputError('GDPP on pretrained features requires a call to fit(real_batches).')
        # A state that was stored without pixel stages has only the network's moments.
        stages = self._extract_stages(images[: self.max_samples], get_maps)[
            : len(self.real_moments)
        ]
        if not self._targets or self.average.device != images.device:
            self.average = self.average.to(images.device)
            self._targets = [
                StageTarget(moment, epsilon, images.device)
                for moment, (_, epsilon) in zip(self.real_moments, stages, strict=True)
            ]
        with torch.autocast(images.device.type, enabled=False):
            pairs = zip(self._targets, stages, strict=True)
            batch_moments = torch.cat([target.compute_moment(rows) for target, (rows, _) in pairs])
            moments = self._update_average(batch_moments.detach())
            moments = moments.split([moment.numel() for moment in self.real_moments])
            divergences, gradients = zip(
                *map(StageTarget.compare, self._targets, moments), strict=True
            )
            linear_term = torch.cat(gradients) @ (batch_moments - batch_moments.detach())
            return torch.stack(divergences).sum() + linear_term

    def state_dict(self) -> dict[str, Any]:
        """Return the real moments and the moving average, without the network's weights."""
        return {'real_moments': self.real_moments, 'average': self.average.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``."""
        self._reset(state['real_moments'])
        self.average.copy_(state['average'])

    def _reset(self, real_moments: Sequence[Tensor]) -> None:
        self.real_moments = [moment.cpu() for moment in real_moments]
        self.average = torch.zeros(sum(moment.numel() for moment in real_moments) + 1)
        self._targets: list[StageTarget] = []

    def _extract_stages(
        self, images: Tensor, get_maps: MapGetter = FrozenNetwork.__call__
    ) -> list[tuple[Tensor, float]]:
        """Return each stage's float32 rows and its ridge."""
        pixel_rows = extract_pixel_stages(images.float()) if self.pixel_stages else []
        stages = [(convert_to_rows(maps), self.epsilon) for maps in get_maps(self.network, images)]
        return stages + [(rows, PIXEL_EPSILON) for rows in pixel_rows]

    def _update_average(self, batch_moments: Tensor) -> Tensor:
        """Add the batches of all ranks to the average, and return the generated moments."""
        batch = F.pad(batch_moments, (0, 1), value=1)
        if self.distributed:
            average_in_place([batch])
        updated = self.average.lerp(batch, 1 - self.decay)
        self.average.copy_(updated.where(updated.sum().isfinite(), self.average))
        return (self.average / self.average[-1]).lerp(batch, self.batch_weight)[:-1]


def _check_images(images: object) -> Tensor:
    if not isinstance(images, Tensor):
        actual = str(type(images))
    elif images.ndim == 4 and images.is_floating_point() and len(images):
        return images
    else:
        actual = f'{images.dtype} {list(images.shape)}'
    raise InputError(
        f'GDPP on pretrained features requires float images [B, C, H, W] in [-1, 1], got {actual}.'
    )


def check_pretrained_options(names: Iterable[str]) -> None:
    """Raise ``InputError`` unless ``names`` are options of the term on pretrained features."""
    parameters = [
        *list(inspect.signature(PretrainedKernel).parameters)[2:-1],
        *list(inspect.signature(FrozenNetwork).parameters)[1:],
    ]
    valid_names = ['weight', 'ratio', *parameters]
    if unknown_names := [name for name in names if name not in valid_names]:
        raise InputError(
            f'GDPP on pretrained features has no option {unknown_names[0]!r}. '
            f'Its options are {valid_names}.'
        )
