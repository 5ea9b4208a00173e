"""GDPP on a frozen φ: the whole dataset's kernel against a moving average of the generator's.

For each stage of φ, the rows x are standardized by the real data's statistics and extended by a
constant 1, so that the second moment M = E[x xᵀ] includes the mean. The loss is the sum over
stages of the log-determinant divergence between M_real and M_fake, with α = 1 / ``epsilon``.
Stages of pixel statistics follow the network's.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp.core.distributed import average_in_place
from mmgdpp.core.gdpp.backbone import TimmBackbone
from mmgdpp.core.gdpp.logdet import compare_moments, compute_moment_gradient
from mmgdpp.core.gdpp.patch_features import PatchFeatures
from mmgdpp.core.gdpp.pixel_stages import PIXEL_EPSILON, extract_pixel_stages
from mmgdpp.core.linalg import compute_gram_matrix
from mmgdpp.errors import InputError

_STD_OFFSET = 0.1  # The fraction of a stage's mean standard deviation added to each feature's.


class PretrainedKernel:
    """The real and the generated kernel of a frozen network, and the divergence between them.

    Args:
        features: A timm model name, or a module as ``PatchFeatures`` describes it.
        distributed: Whether to average the moments over all ranks.
        weights: For a timm name, a local weights file to use instead of the download.
        stages: For a timm name, the indices of the feature maps to use.
        input_size: The side of the network's input.
        min_crop: The smallest side of the random crop, as a fraction of the image's.
        max_samples: The number of images per batch and rank that pass through the network.
        epsilon: The ridge of the network's moments. Directions with less variance have little
            influence.
        decay: The decay per call of the generated moments' moving average.
        batch_weight: The current batch's additional weight in the generated moments. It damps
            the oscillation that the moving average's lag causes.
        pixel_stages: Whether to add the stages of ``extract_pixel_stages``.

    Attributes:
        real_moments: The target that ``fit`` sets; empty before that call.
        average: The generated moments of all stages and their total weight, as one vector that
            is updated in place.

    Raises:
        InputError: If an option is invalid, or the network cannot be loaded.
    """

    def __init__(
        self,
        features: str | nn.Module,
        distributed: bool = True,
        weights: str | Path | None = None,
        stages: Sequence[int] = (1, 2, 3),
        input_size: int = 64,
        min_crop: float = 0.95,
        max_samples: int = 16,
        epsilon: float = 0.1,
        decay: float = 0.9,
        batch_weight: float = 0.25,
        pixel_stages: bool = True,
    ) -> None:
        _check_range('input_size', input_size, int, 1, 4096)
        _check_range('max_samples', max_samples, int, 1, torch.inf)
        _check_range('min_crop', min_crop, float, 0.1, 1)
        _check_range('epsilon', epsilon, float, 1e-3, 1e3)  # Below that, float32 is insufficient.
        _check_range('decay', decay, float, 0, 0.9999)
        _check_range('batch_weight', batch_weight, float, 0, 1)
        if not isinstance(pixel_stages, bool):
            raise InputError(f'GDPP: `pixel_stages` must be True or False, got {pixel_stages!r}.')
        if isinstance(features, str):
            stages = [stages] if isinstance(stages, int) else stages
            features = TimmBackbone(features, stages, input_size, weights)
        elif not isinstance(features, nn.Module) or weights is not None:
            raise InputError(
                'GDPP: `features` must be a timm name or a module, and `weights` requires a name; '
                f'got {type(features).__name__} and weights={weights!r}.'
            )
        self.features = PatchFeatures(features, input_size, min_crop)
        self.distributed, self.max_samples = distributed, max_samples
        self.epsilon, self.decay, self.batch_weight = epsilon, decay, batch_weight
        self.pixel_stages = pixel_stages
        self.real_moments: list[Tensor] = []
        self.average = torch.zeros(1)
        self._targets: list[tuple[Tensor, ...]] = []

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
            _check_images(images)
            with torch.autocast(images.device.type, enabled=False):
                for index, (rows, _) in enumerate(self._extract_stages(images)):
                    # Products of centered rows are accurate in float32 at any mean.
                    mean = rows.mean(0)
                    centered = F.pad(rows - mean, (0, 1))
                    offset = F.pad(mean, (0, 1), value=1).cpu().double()
                    total = (centered.T @ centered).cpu() + len(rows) * offset.outer(offset)
                    totals[index] = totals.get(index, 0) + total
        if not totals or not all(total.isfinite().all() for total in totals.values()):
            raise InputError('GDPP requires at least one real image, with finite features.')
        return [total / total[-1, -1] for total in totals.values()]

    def fit(self, moments: Sequence[Tensor], device: torch.device) -> None:
        """Set the target to the result of ``compute_moments``, and reset the moving average.

        With ``distributed``, the target is the mean of all ranks' moments, computed on ``device``.
        """
        copies = [moment.to(device, copy=True) for moment in moments]
        if self.distributed:
            average_in_place(copies)
        self._set_real_moments(copies)

    def _set_real_moments(self, moments: Sequence[Tensor]) -> None:
        self.real_moments = [moment.cpu() for moment in moments]
        self.average = torch.zeros(sum(moment.numel() for moment in moments) + 1)
        self._targets = []

    def __call__(self, images: Tensor) -> Tensor:
        """Add generated ``images`` ``[B, C, H, W]`` in [-1, 1] to the average; return the loss.

        The value is the divergence of the moving average, interpolated toward the batch by
        ``batch_weight``. The gradient is that of the batch's moments at that point, so its scale
        is independent of ``decay``. A batch with non-finite features leaves the average unchanged
        and gives a non-finite loss.

        Raises:
            InputError: If the real moments are not set.
        """
        _check_images(images)
        if not self._targets or self.average.device != images.device:
            self._prepare_targets(images.device)
        # A state that was stored without pixel stages has only the network's targets.
        stages = self._extract_stages(images[: self.max_samples])[: len(self._targets)]
        with torch.autocast(images.device.type, enabled=False):
            moments = []
            for (rows, _), (mean, scale, _) in zip(stages, self._targets, strict=True):
                extended = F.pad((rows - mean) * scale, (0, 1), value=1)
                moments.append(compute_gram_matrix(extended.T).flatten() / len(rows))
            batch_moments = torch.cat(moments)
            divergence, gradient = self._compute_divergence(
                self._update_average(batch_moments.detach()), [epsilon for _, epsilon in stages]
            )
            return divergence + gradient @ (batch_moments - batch_moments.detach())

    def state_dict(self) -> dict[str, Any]:
        """Return the real moments and the moving average, without the network's weights."""
        return {'real_moments': self.real_moments, 'average': self.average.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``."""
        self._set_real_moments(state['real_moments'])
        self.average.copy_(state['average'])

    def _extract_stages(self, images: Tensor) -> list[tuple[Tensor, float]]:
        """Return each stage's float32 rows and its ridge."""
        pixel_rows = extract_pixel_stages(images.float()) if self.pixel_stages else []
        network_stages = [(rows, self.epsilon) for rows in self.features(images)]
        return network_stages + [(rows, PIXEL_EPSILON) for rows in pixel_rows]

    def _prepare_targets(self, device: torch.device) -> None:
        """Derive each stage's mean, reciprocal standard deviation and standardized moment."""
        if not self.real_moments:
            raise InputError('GDPP on pretrained features requires a call to fit(real_batches).')
        self._targets = []
        for moment in self.real_moments:
            mean = moment[-1, :-1]
            covariance = moment[:-1, :-1] - mean.outer(mean)
            std = covariance.diagonal().clamp_min(0).sqrt()
            # The last term bounds the scale where a dataset of identical images has no variance.
            scale = 1 / (std + _STD_OFFSET * std.mean() + 1e-3 * mean.abs().mean() + 1e-12)
            target = torch.block_diag(covariance * scale.outer(scale), moment[-1:, -1:])
            self._targets.append(tuple(x.float().to(device) for x in (mean, scale, target)))
        self.average = self.average.to(device)

    def _update_average(self, batch_moments: Tensor) -> Tensor:
        """Add the batches of all ranks to the average, and return the generated moments."""
        batch = F.pad(batch_moments, (0, 1), value=1)
        if self.distributed:
            average_in_place([batch])
        updated = self.average.lerp(batch, 1 - self.decay)
        self.average.copy_(updated.where(updated.sum().isfinite(), self.average))
        return (self.average / self.average[-1]).lerp(batch, self.batch_weight)[:-1]

    def _compute_divergence(
        self, moments: Tensor, epsilons: Sequence[float]
    ) -> tuple[Tensor, Tensor]:
        """Return the divergence and its gradient with respect to the flattened ``moments``."""
        targets = [target for _, _, target in self._targets]
        stage_moments = moments.split([target.numel() for target in targets])
        divergences, gradients = [], []
        for flat_moment, target, epsilon in zip(stage_moments, targets, epsilons, strict=True):
            moment = flat_moment.view_as(target)
            # Far from the data, the moment's float32 rounding error would exceed the ridge.
            excess_trace = (moment.diagonal() - target.diagonal()).sum().clamp_min(0)
            moment.diagonal().add_(excess_trace, alpha=1e-6)
            divergence, *factors = compare_moments(moment, target, 1 / epsilon)
            divergences.append(divergence)
            gradients.append(compute_moment_gradient(*factors).flatten() / (2 * epsilon))
        return torch.stack(divergences).sum(), torch.cat(gradients)


def _check_images(images: object) -> None:
    if not (
        isinstance(images, Tensor)
        and images.ndim == 4
        and images.is_floating_point()
        and len(images)
    ):
        actual = (
            f'{images.dtype} {list(images.shape)}' if isinstance(images, Tensor) else type(images)
        )
        raise InputError(
            'GDPP on pretrained features requires float images [B, C, H, W] in [-1, 1], '
            f'got {actual}.'
        )


def _check_range(name: str, value: object, kind: type, minimum: float, maximum: float) -> None:
    if not (isinstance(value, int | kind) and minimum <= value <= maximum):  # type: ignore[operator]
        raise InputError(
            f'GDPP: `{name}` must be of type {kind.__name__} and in [{minimum}, {maximum}], '
            f'got {value!r}.'
        )
