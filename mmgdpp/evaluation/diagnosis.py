"""Find what a generator misses, overproduces, distorts and copies.

A fault is reported only if it is both large and statistically significant, so that held-out real
samples raise no alarm at any sample count.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import bdtr, bdtrc
from torch import Tensor

from mmgdpp.evaluation.functional import find_nearest_neighbors, fit_kmeans
from mmgdpp.evaluation.measures import select_equal_rows
from mmgdpp.evaluation.scorer import Measurement, Scorer
from mmgdpp.utils.device import get_device

REQUIRED_MEASURES = ('fid', 'precision', 'recall', 'coverage')
EXAMPLE_COUNT = 8
_SIGNIFICANCE_LEVEL = 0.01  # For all classes together, and for all groups together.
_MAX_MISSING_RATIO = 0.5
_MIN_OVERPRODUCED_RATIO = 1.6
_MAX_RATIO_SHIFT = 2
_MIN_PRECISION_LOSS = 0.15
_MIN_COPY_EXCESS = 0.01
_MAX_GROUPS = 30
_MAX_CLUSTERED_ROWS = 10_000
_MAX_RANKED_OUTLIERS = 2000


@dataclass(frozen=True)
class Part:
    """A class, or a group of similar real samples, and how much of it is generated.

    Attributes:
        ratio: Its proportion of the generated samples over that of the real ones.
        presence: The ratio up to 1, or the relative coverage of a group if that is lower.
        is_missing: Whether ``presence`` is significantly below one half.
        is_overproduced: Whether it has significantly more samples than the other parts.
    """

    ratio: float
    presence: float
    is_missing: bool
    is_overproduced: bool


@dataclass(frozen=True)
class Group(Part):
    """A k-means cluster of the real features.

    Attributes:
        real_fraction: Its proportion of the real samples.
        coverage: The fraction of its real samples that have a generated neighbor.
        real_rows: Rows of the real features: typical members, those without a neighbor first.
        fake_rows: Rows of the generated features that fall in it.
    """

    real_fraction: float
    coverage: float
    real_rows: list[int]
    fake_rows: list[int]


@dataclass(frozen=True)
class Diagnosis:
    """The findings about one generator.

    Attributes:
        measurement: The values and samples that they are based on.
        groups: Every group, in the order of ``RealGroups``.
        classes: Each class that has a ratio, by name.
        outliers: Pairs of the generated rows farthest from the real data, and the nearest real row.
        copies: Pairs of the generated rows nearest to a real image, and its dataset index.
        is_unrealistic: Whether the precision is far below that of held-out real samples.
        is_narrow: Whether the recall is below half of theirs.
        has_copies: Whether there are more near copies than among the real images themselves.
    """

    measurement: Measurement
    groups: list[Group]
    classes: dict[str, Part]
    outliers: list[tuple[int, int]]
    is_unrealistic: bool
    is_narrow: bool
    copies: list[tuple[int, int]] = field(default_factory=list)
    has_copies: bool = False


class RealGroups:
    """Clusters of real features ``[M, D]``, numbered from the largest to the smallest.

    Attributes:
        labels: The group of each row.
        sizes: The number of rows in each group.
        order: All rows, in ascending order of distance from their group's center.
    """

    def __init__(self, features: Tensor) -> None:
        group_count = min(_MAX_GROUPS, round(math.sqrt(len(features) / 4)))
        rows = select_equal_rows(len(features), _MAX_CLUSTERED_ROWS)
        centers = torch.from_numpy(fit_kmeans(features[rows], group_count).cluster_centers_)
        distances, labels = (x[:, 0] for x in find_nearest_neighbors(features, centers, 1))
        sizes, ranking = torch.bincount(labels).sort(descending=True, stable=True)
        self.labels, self.sizes = ranking.argsort()[labels], sizes[sizes > 0]
        self.order, self._centers = distances.argsort(stable=True), centers[ranking[sizes > 0]]

    def assign_rows(self, features: Tensor) -> Tensor:
        """Return the group of each row of other features ``[N, D]``."""
        return find_nearest_neighbors(features, self._centers, 1)[1][:, 0]


def diagnose_generator(scorer: Scorer, groups: RealGroups, measurement: Measurement) -> Diagnosis:
    """Interpret a measurement of at least ``REQUIRED_MEASURES``, which ``scorer`` returned."""
    values, fake = measurement.values, measurement.samples.features
    count = min(len(fake), len(scorer.features))
    copies, has_copies = [], False
    if (nearest := measurement.nearest_images) is not None:
        order = nearest.distance_ratios.argsort(stable=True)[:EXAMPLE_COUNT].tolist()
        copies = [(int(measurement.samples.query_rows[i]), int(nearest.indices[i])) for i in order]
        # Duplicates in the real data make some new images near copies too.
        has_copies = values['near_copies'] > 2 * values['near_copies_real'] + _MIN_COPY_EXCESS
    return Diagnosis(
        measurement,
        _compare_groups(groups, measurement),
        _compare_classes(scorer, measurement),
        _find_outliers(scorer.features, measurement),
        _is_below_reference(values, 'precision', 1 - _MIN_PRECISION_LOSS, count),
        _is_below_reference(values, 'recall', _MAX_MISSING_RATIO, count),
        copies,
        has_copies,
    )


def _compare_groups(groups: RealGroups, measurement: Measurement) -> list[Group]:
    fake, neighborhoods = measurement.samples.features, measurement.neighborhoods
    assert neighborhoods is not None
    real_count, group_count = len(groups.labels), len(groups.sizes)
    fake_labels = groups.assign_rows(fake)
    fake_sizes = torch.bincount(fake_labels, minlength=group_count)
    ratios = (fake_sizes / len(fake) / (groups.sizes / real_count)).numpy()
    parts = _compare_counts(fake_sizes.numpy(), groups.sizes.numpy(), ratios)

    is_tested, is_uncovered = torch.zeros(2, real_count, dtype=torch.bool)
    tested_rows = select_equal_rows(real_count, len(fake))
    is_tested[tested_rows], is_uncovered[tested_rows] = True, ~neighborhoods.is_covered
    order = groups.order[is_uncovered[groups.order].argsort(descending=True, stable=True)]
    real_coverage = measurement.values.get('coverage_real') or 1
    results = []
    for index, part in enumerate(parts):
        rows = order[groups.labels[order] == index]
        tested_count = int(is_tested[rows].sum())
        covered_count = tested_count - int(is_uncovered[rows].sum())
        coverage = covered_count / tested_count if tested_count else 1
        # The reference is an estimate, so a value of 1 would make any miss significant.
        probability = bdtr(covered_count, tested_count, 0.9 * real_coverage)
        presence = min(part.presence, coverage / real_coverage)
        is_missing = part.is_missing or (
            coverage / real_coverage < _MAX_MISSING_RATIO
            and probability < _SIGNIFICANCE_LEVEL / group_count
        )
        fake_rows = (fake_labels == index).nonzero()[:, 0]
        results.append(
            Group(
                part.ratio,
                presence,
                bool(is_missing),
                part.is_overproduced,
                len(rows) / real_count,
                coverage,
                rows[:EXAMPLE_COUNT].tolist(),
                fake_rows[select_equal_rows(len(fake_rows), EXAMPLE_COUNT)].tolist(),
            )
        )
    return results


def _compare_classes(scorer: Scorer, measurement: Measurement) -> dict[str, Part]:
    if measurement.predictions is None or (reference := scorer.class_reference) is None:
        return {}
    names = reference.class_names
    ratios = np.array([measurement.values.get(f'class_ratio/{name}', np.nan) for name in names])
    fake_counts = torch.bincount(measurement.predictions, minlength=len(names))
    real_counts = len(reference.labels) * reference.proportions @ reference.confusion
    parts = _compare_counts(fake_counts.numpy(), real_counts.numpy(), ratios)
    return {name: x for name, x in zip(names, parts, strict=True) if not math.isnan(x.ratio)}


def _compare_counts(
    fake_counts: np.ndarray, real_counts: np.ndarray, ratios: np.ndarray
) -> list[Part]:
    """Test each part with the binomial distribution of its generated count, given both counts."""
    # A fault in some parts shifts the ratios of all others, which is not a fault of those.
    present_ratios = ratios[ratios >= _MAX_MISSING_RATIO]
    shift = min(np.median(present_ratios), _MAX_RATIO_SHIFT) if len(present_ratios) else 1
    low, high = min(1, shift), max(1, shift)
    odds = fake_counts.sum() / real_counts.sum() * np.array([low, high])
    totals, probabilities = fake_counts + real_counts.round().astype(int), odds / (1 + odds)
    is_low = bdtr(fake_counts, totals, probabilities[0]) < _SIGNIFICANCE_LEVEL / len(ratios)
    is_high = bdtrc(fake_counts - 1, totals, probabilities[1]) < _SIGNIFICANCE_LEVEL / len(ratios)
    is_missing = is_low & (ratios < _MAX_MISSING_RATIO)
    is_overproduced = is_high & (ratios > _MIN_OVERPRODUCED_RATIO * high)
    columns = ratios, ratios.clip(max=1), is_missing, is_overproduced
    return list(map(Part, *(column.tolist() for column in columns)))


def _find_outliers(real: Tensor, measurement: Measurement) -> list[tuple[int, int]]:
    fake, neighborhoods = measurement.samples.features, measurement.neighborhoods
    assert neighborhoods is not None
    rows = select_equal_rows(len(fake), len(real))[~neighborhoods.is_precise]
    if not len(rows := rows[select_equal_rows(len(rows), _MAX_RANKED_OUTLIERS)]):
        return []
    distances, nearest = find_nearest_neighbors(
        fake[rows].to(get_device()), real.to(get_device()), 1
    )
    order = distances[:, 0].argsort(descending=True, stable=True)[:EXAMPLE_COUNT]
    return list(zip(rows[order].tolist(), nearest[order, 0].tolist(), strict=True))


def _is_below_reference(values: dict[str, float], name: str, factor: float, count: int) -> bool:
    """Return whether a fraction of ``count`` samples is significantly below ``factor`` x real."""
    threshold = factor * values.get(f'{name}_real', 0)
    return bool(bdtr(round(values[name] * count), count, threshold) < _SIGNIFICANCE_LEVEL)
