"""GDPP on a frozen φ: the whole dataset's kernel against a moving average of the generator's.

For each stage of φ, the rows x are standardized by the real data's statistics and extended by a
constant 1, so that the second moment M = E[x xᵀ] includes the mean. The loss is the sum over
stages of the log-determinant divergence between M_real and M_fake, with α = 1 / ``epsilon``.
Stages of pixel statistics follow the network's.
"""

import copy
import inspect
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp.core.constraints import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    check_arguments,
    require_number,
)
from mmgdpp.core.distributed import average_in_place
from mmgdpp.core.frozen_network import FrozenNetwork
from mmgdpp.core.gdpp.class_means import ClassTarget, compare_class_means
from mmgdpp.core.gdpp.image_checks import check_images, check_labels, check_real_batches
from mmgdpp.core.gdpp.real_statistics import RealStatistics, accumulate_statistics
from mmgdpp.core.gdpp.stage_target import StageTarget
from mmgdpp.core.gdpp.stages import PIXEL_EPSILON, convert_to_rows, extract_pixel_stages
from mmgdpp.errors import InputError

# Returns ``network(images)``, possibly from an earlier pass.
MapGetter = Callable[[FrozenNetwork, Tensor], list[Tensor]]


class PretrainedKernel:
    """The real and the generated kernel of a frozen network, and the divergence between them.

    Args:
        features: A timm model name or a module, as for ``FrozenNetwork``, or a
            ``FrozenNetwork`` to share.
        distributed: Whether to average the moments over all ranks.
        num_classes: The number of classes, or 0 for unlabeled images. See ``class_means``.
        num_clusters: For unlabeled images, the number of ``clusters`` that serve as classes.
        max_samples: The number of images per batch and rank that pass through the network.
        epsilon: The ridge of the network's moments. Directions with less variance have little
            influence.
        decay: The decay per call of the generated moments' moving average.
        batch_weight: The current batch's additional weight in the generated moments. It damps
            the oscillation that the moving average's lag causes.
        pixel_stages: Whether to add the stages of ``extract_pixel_stages``.
        class_weight: The weight of the class means' divergence, relative to the moments'.
        class_guidance: The factor on each class's offset from the pooled mean. Above 1, samples
            are more typical of their class. Clusters ignore it: they would become stereotypes.
        **network_options: As for ``FrozenNetwork``.

    Attributes:
        num_classes: The number of classes or clusters.
        statistics: The real data's statistics; empty before ``set_statistics``.
        average: The generated moments of all stages and their total weight, as one vector that
            is updated in place.
        class_average: The same for the class means, as ``compare_class_means`` describes it.

    Raises:
        InputError: If an option is invalid, or the network cannot be loaded.
    """

    name, default_ratio = 'gdpp_pretrained', 30

    @check_arguments
    def __init__(
        self,
        features: str | nn.Module,
        distributed: bool = True,
        num_classes: NonNegativeInt = 0,
        num_clusters: NonNegativeInt = 0,
        max_samples: PositiveInt = 16,
        epsilon: Annotated[float, require_number(1e-3, 1e3)] = 0.1,  # float32 sets the minimum.
        decay: Annotated[float, require_number(0, 0.9999)] = 0.9,
        batch_weight: Annotated[float, require_number(0, 1)] = 0.25,
        pixel_stages: bool = True,
        class_weight: NonNegativeFloat = 1,
        class_guidance: Annotated[float, require_number(0, 10)] = 1,
        **network_options: Any,
    ) -> None:
        check_pretrained_options(network_options)
        if not isinstance(pixel_stages, bool):
            raise InputError(f'GDPP: `pixel_stages` must be True or False, got {pixel_stages!r}.')
        if num_classes and num_clusters:
            raise InputError('GDPP: `num_clusters` is for unlabeled images. Remove `num_classes`.')
        if not isinstance(features, FrozenNetwork):
            features = FrozenNetwork(features, **network_options)
        elif network_options:
            raise InputError(
                f'GDPP shares the frozen network of the discriminator, so set '
                f'`{next(iter(network_options))}` in model.discriminator, not in `pretrained`.'
            )
        self.network = features
        self.network.load()
        self.num_classes, self.is_clustered = num_classes or num_clusters, num_clusters > 0
        self.distributed, self.max_samples = distributed, max_samples
        self.epsilon, self.decay, self.batch_weight = epsilon, decay, batch_weight
        self.pixel_stages, self.class_weight = pixel_stages, class_weight
        self.class_guidance = 1 if self.is_clustered else class_guidance
        self.statistics: RealStatistics = {}
        self._targets: list[StageTarget] = []

    @property
    def real_class_count(self) -> int:
        """The number of classes in the real images' labels; 0 if the kernel reads no labels."""
        return 0 if self.is_clustered else self.num_classes

    def fit(self, real_batches: Iterable[object]) -> None:
        """Check a user's real batches, and set the target to their statistics."""
        batches = check_real_batches(real_batches, self.real_class_count)
        statistics = self.compute_statistics(batches, is_sharded=self.distributed)
        assert self.network.device
        self.set_statistics(statistics, self.network.device)

    def compute_terms(
        self, fake: Tensor, real: Tensor | None, labels: Tensor | None, update: bool
    ) -> dict[str, Tensor]:
        """Check a user's generated batch, and return the result of ``compute_loss`` by name."""
        if real is not None:
            raise InputError(
                'With `features`, GDPPRegularizer does not take `real`. Pass real images to fit.'
            )
        if not self.statistics:
            raise InputError('GDPP on pretrained features requires a call to fit(real_batches).')
        check_images(fake)
        if self.num_classes:
            labels = check_labels(labels, fake, self.num_classes)
        elif labels is not None:
            raise InputError(
                'GDPPRegularizer takes `labels` only if `num_classes` or `num_clusters` is set.'
            )
        if not self._targets or self.average.device != fake.device:
            self.prepare_targets(fake)
        kernel = self
        if not update:  # A copy with empty averages gives the loss of this batch alone.
            kernel = copy.copy(self)
            kernel.average, kernel.class_average = map(torch.zeros_like, self.get_averages())
        return {'pretrained': kernel.compute_loss(fake, labels)}

    @torch.no_grad()
    def compute_statistics(
        self, batches: Iterable[tuple[Tensor, Tensor | None]], is_sharded: bool = False
    ) -> RealStatistics:
        """Compute the statistics of batches of real images in [-1, 1] and their labels."""
        with torch.autocast('cpu', enabled=False), torch.autocast('cuda', enabled=False):
            stages = (
                ([rows.unflatten(0, (len(x), -1)) for rows in self._extract_stages(x)], labels)
                for x, labels in batches
            )
            return accumulate_statistics(stages, self.num_classes, is_sharded)

    def set_statistics(self, statistics: RealStatistics, device: torch.device) -> None:
        """Set the target to the result of ``compute_statistics``, and reset the moving averages.

        With ``distributed``, the target is the mean over all ranks, computed on ``device``.
        """
        copies = {name: [x.to(device, copy=True) for x in xs] for name, xs in statistics.items()}
        if self.distributed:
            average_in_place(chain(*copies.values()))
        self._reset(copies)

    def prepare_targets(self, images: Tensor) -> None:
        """Derive each stage's targets from the real statistics, for batches like ``images``."""
        device = images.device
        with torch.no_grad(), torch.random.fork_rng([device] if images.is_cuda else []):
            network_stage_count = len(self.network(images[:1]))
        statistics, moments = self.statistics, self.statistics['real_moments']
        self._class_targets = []
        if self.num_classes:
            [sizes] = statistics['class_sizes']
            pairs = zip(statistics['class_sums'], statistics['image_moments'], strict=True)
            self._class_targets = [
                ClassTarget(*pair, sizes, device, self.class_guidance) for pair in pairs
            ]
            moments = list(map(ClassTarget.center_moment, self._class_targets, moments))
        epsilons = [self.epsilon] * network_stage_count + [PIXEL_EPSILON] * 2
        self._targets = [
            StageTarget(*pair, device) for pair in zip(moments, epsilons, strict=False)
        ]
        self.average, self.class_average = (average.to(device) for average in self.get_averages())

    def get_averages(self) -> tuple[Tensor, Tensor]:
        """Return the tensors that ``compute_loss`` updates in place."""
        return self.average, self.class_average

    def compute_loss(
        self, images: Tensor, labels: Tensor | None, get_maps: MapGetter = FrozenNetwork.__call__
    ) -> Tensor:
        """Add generated ``images`` ``[B, C, H, W]`` in [-1, 1] to the average; return the loss.

        The value is the divergence of the moving average, interpolated toward the batch by
        ``batch_weight``. The gradient is that of the batch's moments at that point, so its scale
        is independent of ``decay``. A batch with non-finite features leaves the average unchanged
        and gives a non-finite loss.
        """
        # A state that was stored without pixel stages has only the network's targets.
        stages = self._extract_stages(images[: self.max_samples], get_maps)[: len(self._targets)]
        with torch.autocast(images.device.type, enabled=False):
            if labels is None or not self.num_classes:
                return self._compare_moments(stages)
            labels, errors = labels[: self.max_samples], []
            for index, target in enumerate(self._class_targets):
                stages[index] = target.center_rows(stages[index], labels)
                errors.append(target.compute_errors(stages[index], len(labels)))
            class_loss = compare_class_means(
                torch.cat(errors, 1), labels, self.class_average, self.decay, self.distributed
            )
            return self._compare_moments(stages) + self.class_weight * class_loss

    def state_dict(self) -> dict[str, Any]:
        """Return the real statistics and the moving averages, without the network's weights."""
        if not self.statistics:
            return {}
        state: dict[str, Any] = {**self.statistics, 'average': self.average.clone()}
        if self.num_classes:
            state['class_average'] = self.class_average.clone()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``, with the number of classes that it has."""
        self.num_classes = len(state.get('class_average', ()))
        self._reset(
            {name: value for name, value in state.items() if isinstance(value, list) and value}
        )
        self.average.copy_(state['average'])
        self.class_average.copy_(state.get('class_average', self.class_average))

    def _reset(self, statistics: RealStatistics) -> None:
        self.statistics = {name: [x.cpu() for x in xs] for name, xs in statistics.items()}
        moments = statistics.get('real_moments', [])
        self.average = torch.zeros(sum(moment.numel() for moment in moments) + 1)
        self.class_average = torch.zeros(self.num_classes, sum(len(m) - 1 for m in moments) + 1)
        self._targets = []

    def _extract_stages(
        self, images: Tensor, get_maps: MapGetter = FrozenNetwork.__call__
    ) -> list[Tensor]:
        pixel_rows = extract_pixel_stages(images.float()) if self.pixel_stages else []
        return [convert_to_rows(maps) for maps in get_maps(self.network, images)] + pixel_rows

    def _compare_moments(self, stages: list[Tensor]) -> Tensor:
        batch_moments = torch.cat(list(map(StageTarget.compute_moment, self._targets, stages)))
        sizes = [target.moment.numel() for target in self._targets]
        moments = self._update_average(batch_moments.detach()).split(sizes)
        divergences, gradients = zip(*map(StageTarget.compare, self._targets, moments), strict=True)
        linear_term = torch.cat(gradients) @ (batch_moments - batch_moments.detach())
        return torch.stack(divergences).sum() + linear_term

    def _update_average(self, batch_moments: Tensor) -> Tensor:
        """Add the batches of all ranks to the average, and return the generated moments."""
        batch = F.pad(batch_moments, (0, 1), value=1)
        if self.distributed:
            average_in_place([batch])
        updated = self.average.lerp(batch, 1 - self.decay)
        self.average.copy_(updated.where(updated.sum().isfinite(), self.average))
        return (self.average / self.average[-1]).lerp(batch, self.batch_weight)[:-1]


def list_pretrained_options() -> list[str]:
    """Return the names of the options of the term on pretrained features."""
    return [
        'weight',
        'ratio',
        *list(inspect.signature(PretrainedKernel).parameters)[4:-1],
        *list(inspect.signature(FrozenNetwork).parameters)[1:],
    ]


def check_pretrained_options(names: Iterable[str]) -> None:
    """Raise ``InputError`` unless ``names`` are among ``list_pretrained_options``."""
    valid_names = list_pretrained_options()
    if unknown_names := [name for name in names if name not in valid_names]:
        raise InputError(
            f'GDPP on pretrained features has no option {unknown_names[0]!r}. '
            f'Its options are {valid_names}.'
        )
