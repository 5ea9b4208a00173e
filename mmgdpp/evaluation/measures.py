"""Compute named measures from generated and real features."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor

from mmgdpp.errors import InputError
from mmgdpp.evaluation import functional
from mmgdpp.utils.device import get_device

NEIGHBORHOOD_MEASURES = ('precision', 'recall', 'density', 'coverage')
MEASURES = ('fid', 'kid', 'is', *NEIGHBORHOOD_MEASURES, 'vendi', 'ndb', 'near_copies')
HIGHER_IS_BETTER = {
    **dict.fromkeys(['is', 'precision', 'recall', 'coverage'], True),
    **dict.fromkeys(['label_accuracy', 'synthetic_train_accuracy'], True),
    **dict.fromkeys(['fid', 'kid', 'ndb', 'near_copies'], False),
}

LogitFunction = Callable[[Tensor], Tensor]


def check_measures(measures: Collection[str], k: int) -> None:
    """Raise ``InputError`` for an unknown measure or an invalid neighbor count."""
    if unknown := set(measures) - set(MEASURES):
        raise InputError(f'Unknown `measures` {sorted(unknown)}. Choose from {list(MEASURES)}.')
    if k < 1:
        raise InputError(f'`k` must be >= 1, got {k}.')


def compute_measures(
    fake: Tensor,
    real: Tensor,
    measures: Collection[str],
    k: int = 5,
    compute_logits: LogitFunction | None = None,
    neighborhoods: functional.NeighborhoodMetrics | None = None,
) -> dict[str, float]:
    """Compute the requested measures, except ``near_copies``, which needs the images.

    The neighborhood measures and the Vendi score depend on the sample count, so they use a
    fixed random subset of the larger set.

    Args:
        fake: Generated features of shape ``[N, D]``.
        real: Real features of shape ``[M, D]``.
        measures: Names from ``MEASURES``.
        k: The neighbor count of the neighborhood measures.
        compute_logits: Maps features to class logits. Required for ``is``.
        neighborhoods: The result of ``compare_subsets``, if it has been computed.

    Returns:
        A value for each measure, and ``vendi_ratio`` (generated over real) with ``vendi``.
    """
    fake, real = fake.to(get_device()), real.to(get_device())
    values: dict[str, float] = {}
    if 'fid' in measures:
        values['fid'] = functional.compute_fid(fake, real)
    if 'kid' in measures:
        values['kid'] = functional.compute_kid(fake, real)
    if 'is' in measures:
        assert compute_logits is not None
        values['is'] = _compute_inception_score(compute_logits(fake).cpu())
    if names := [name for name in NEIGHBORHOOD_MEASURES if name in measures]:
        neighborhoods = neighborhoods or compare_subsets(fake, real, k)
        values |= {name: getattr(neighborhoods, name) for name in names}
    if 'vendi' in measures:
        subsets = _select_equal_subsets(fake, real)
        fake_score, real_score = (functional.compute_vendi_score(x, real.mean(0)) for x in subsets)
        values |= {'vendi': fake_score, 'vendi_ratio': fake_score / real_score}
    if 'ndb' in measures:
        values['ndb'] = functional.compute_ndb(fake, real)
    return values


def compare_subsets(fake: Tensor, real: Tensor, k: int) -> functional.NeighborhoodMetrics:
    """Compare the neighborhoods of the rows that ``select_equal_rows`` returns."""
    fake, real = (subset.to(get_device()) for subset in _select_equal_subsets(fake, real))
    return functional.compare_neighborhoods(fake, real, k)


def select_equal_rows(row_count: int, other_count: int) -> Tensor:
    """Return all rows of a set, or a fixed random subset as large as the other set."""
    if row_count <= other_count:
        return torch.arange(row_count)
    return permute_indices(row_count)[:other_count]


def compute_held_out_measures(
    real: Tensor,
    fake_count: int,
    real_count: int,
    measures: Collection[str],
    k: int = 5,
    compute_logits: LogitFunction | None = None,
) -> dict[str, float]:
    """Score a random part of ``real`` against the rest, as a reference for a generator.

    The parts may be smaller than the generator's comparison. Between two samples of one
    distribution, FID is entirely a bias that is about proportional to 1/N₁ + 1/N₂, so it is
    rescaled to the generator's counts. The Vendi score is that of equally many real samples.

    Args:
        real: Real features of shape ``[M, D]``.
        fake_count: The generator's sample count, and the size of the held-out part if that is
            at most ``M // 2``.
        real_count: The number of real samples that the generator is compared with.
        measures: As for ``compute_measures``.
        k: As for ``compute_measures``.
        compute_logits: As for ``compute_measures``.

    Returns:
        ``<measure>_real`` for each measure, and the part's size as ``held_out_nums``. Empty if
        ``M < 4``.
    """
    count = min(fake_count, len(real) // 2)
    if count < 2:
        return {}
    held_out, rest = permute_indices(len(real)).tensor_split([count])
    values = compute_measures(
        real[held_out], real[rest], {*measures} - {'vendi'}, k, compute_logits
    )
    if 'fid' in measures:
        values['fid'] *= (1 / fake_count + 1 / real_count) / (1 / count + 1 / len(rest))
    if 'vendi' in measures:
        subset = real[permute_indices(len(real))[: min(fake_count, real_count)]]
        values['vendi'] = functional.compute_vendi_score(subset, real.mean(0))
    references = {f'{name}_real': value for name, value in values.items()}
    return references | {'held_out_nums': count}


def _select_equal_subsets(fake: Tensor, real: Tensor) -> list[Tensor]:
    count = min(len(fake), len(real))
    return [x if len(x) == count else x[select_equal_rows(len(x), count)] for x in (fake, real)]


def permute_indices(count: int) -> Tensor:
    """Return a fixed random permutation of ``range(count)``."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))


def _compute_inception_score(logits: Tensor) -> float:
    from torch_fidelity import metric_isc

    result = metric_isc.isc_features_to_metric(logits, splits=min(10, len(logits) // 2))
    return result[metric_isc.KEY_METRIC_ISC_MEAN]
