"""Nearest-neighbor search, and precision, recall, density and coverage."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

_TILE_SIZE = 1024
_GPU_TILE_SIZE = 8192
# Distances are computed from squared norms, whose float32 rounding exceeds a narrow 2-D mode.
_MAX_FLOAT64_WIDTH = 64
_ROUNDING_UNITS = 16


@dataclass(frozen=True)
class NeighborhoodMetrics:
    """How two sets of features fall in each other's k-nearest-neighbor balls.

    Attributes:
        recall: The fraction of real samples in a generated ball (Kynkäänniemi et al. 2019).
        density: The mean number of real balls that contain a generated sample, divided by k
            (Naeem et al. 2020).
        is_precise: For each generated sample, whether a real ball contains it.
        is_covered: For each real sample, whether its ball contains a generated one.
    """

    recall: float
    density: float
    is_precise: Tensor
    is_covered: Tensor

    @property
    def precision(self) -> float:
        """The fraction of generated samples that are in a real ball."""
        return float(self.is_precise.float().mean())

    @property
    def coverage(self) -> float:
        """The fraction of real samples that are covered."""
        return float(self.is_covered.float().mean())


def compare_neighborhoods(fake: Tensor, real: Tensor, k: int = 5) -> NeighborhoodMetrics:
    """Compute precision, recall, density and coverage.

    Two sets of equal size from one distribution have a coverage of about 1 - 2⁻ᵏ.

    Args:
        fake: Generated features of shape ``[N, D]``.
        real: Real features of shape ``[M, D]``.
        k: A ball's radius is the distance to the k-th nearest neighbor in the same set.
    """
    origin = real.mean(0)
    fake, real = _append_norms(fake, origin), _append_norms(real, origin)
    fake_radii, real_radii = _compute_squared_radii(fake, k), _compute_squared_radii(real, k)
    # Density excludes a ball's surface, where a copy of its k-th neighbor lies up to rounding.
    margins = _ROUNDING_UNITS * torch.finfo(real.dtype).eps * (real[:, -2] + real_radii)
    ball_counts, is_precise = fake.new_zeros(len(fake)), fake.new_zeros(len(fake), dtype=torch.bool)
    is_covered, is_recalled = real.new_zeros(2, len(real), dtype=torch.bool)
    for rows, columns, distances in _iter_distance_tiles(real, fake):
        is_recalled[rows] |= (distances - fake_radii[columns]).amin(1) <= 0
        is_covered[rows] |= distances.amin(1) <= real_radii[rows]
        is_precise[columns] |= distances.sub_(real_radii[rows, None]).amin(0) <= 0
        ball_counts[columns] += distances.lt_(-margins[rows, None]).sum(0)
    return NeighborhoodMetrics(
        recall=float(is_recalled.float().mean()),
        density=float(ball_counts.mean()) / k,
        is_precise=is_precise.cpu(),
        is_covered=is_covered.cpu(),
    )


def find_nearest_neighbors(queries: Tensor, features: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Find the ``k`` rows of ``features`` ``[M, D]`` nearest to each of ``queries`` ``[N, D]``.

    Returns:
        Euclidean distances in ascending order, and indices; both ``[N, min(k, M)]`` on the CPU.
    """
    origin, k = features.mean(0), min(k, len(features))
    queries, features = _append_norms(queries, origin), _append_norms(features, origin)
    nearest = queries.new_full((len(queries), k), torch.inf)
    indices = torch.zeros_like(nearest, dtype=torch.long)
    for rows, columns, distances in _iter_distance_tiles(queries, features):
        values, positions = distances.topk(min(k, distances.shape[1]), largest=False)
        nearest[rows], order = torch.cat([nearest[rows], values], 1).topk(k, largest=False)
        indices[rows] = torch.cat([indices[rows], positions + columns.start], 1).gather(1, order)
    return nearest.sqrt().float().cpu(), indices.cpu()


def _append_norms(features: Tensor, origin: Tensor) -> Tensor:
    """Return rows ``[x, ‖x‖², 1]`` with x = features - origin, for ``_iter_distance_tiles``."""
    if features.shape[1] <= _MAX_FLOAT64_WIDTH:
        features, origin = features.cpu().double(), origin.cpu().double()
    rows = features.new_ones(len(features), features.shape[1] + 2)
    centered = torch.sub(features, origin, out=rows[:, :-2])
    rows[:, -2] = torch.cat([chunk.square().sum(1) for chunk in centered.split(_TILE_SIZE)])
    return rows


def _iter_distance_tiles(
    first: Tensor, second: Tensor, upper_only: bool = False
) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield tiles of squared distances: [-2x, 1, ‖x‖²] · [y, ‖y‖², 1] = ‖x - y‖²."""
    size = _GPU_TILE_SIZE if first.is_cuda else _TILE_SIZE
    for i in range(0, len(first), size):
        rows = slice(i, i + size)
        left = torch.cat([-2 * first[rows, :-2], first[rows, -2:].flip(1)], 1)
        for j in range(i if upper_only else 0, len(second), size):
            columns = slice(j, j + size)
            yield rows, columns, (left @ second[columns].T).clamp_min_(0)


def _compute_squared_radii(features: Tensor, k: int) -> Tensor:
    """Return each row's squared distance to its k-th neighbor, computing each pair once."""
    count = min(k + 1, len(features))  # A row is its own nearest neighbor.
    nearest = features.new_full((len(features), count), torch.inf)

    def merge_distances(rows: slice, distances: Tensor) -> None:
        values = distances.topk(min(count, distances.shape[1]), largest=False).values
        nearest[rows] = torch.cat([nearest[rows], values], 1).topk(count, largest=False).values

    for rows, columns, distances in _iter_distance_tiles(features, features, upper_only=True):
        merge_distances(rows, distances)
        if rows != columns:
            merge_distances(columns, distances.T.contiguous())
    return nearest[:, -1].contiguous()
