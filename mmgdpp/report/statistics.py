"""Summaries of a value over seeds, and the confidence interval of a difference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95
# A run often has two outcomes, such as a lost mode. With two seeds on each side, chance alone
# then separates the sides in up to one comparison of eight, whatever the size of the gap.
MIN_SEED_COUNT = 3
# The variance of a count that takes two adjacent values equally often. Equal counts in a few seeds
# are no evidence of a smaller one.
_MIN_COUNT_VARIANCE = 0.25


@dataclass(frozen=True)
class Difference:
    """A difference of two means, and its confidence interval if the values determine one."""

    mean: float
    interval: tuple[float, float] | None

    @property
    def is_clear(self) -> bool:
        """Whether there is an interval and it excludes zero."""
        return self.interval is not None and (self.interval[0] > 0 or self.interval[1] < 0)

    def __str__(self) -> str:
        if self.interval is None:
            return f'{self.mean:+.3g} (no interval)'
        return f'{self.mean:+.3g} [{self.interval[0]:+.3g}, {self.interval[1]:+.3g}]'


def estimate_difference(
    values: Sequence[float], baseline: Sequence[float], error_rate: float = 1 - CONFIDENCE_LEVEL
) -> Difference:
    """Return ``mean(values) - mean(baseline)`` with Welch's interval.

    Args:
        values: One value for each seed.
        baseline: The same for the other side.
        error_rate: The probability that the interval excludes the true difference.
    """
    # Centering makes equal constants exactly zero, so that rounding cannot create a difference.
    samples = [np.asarray(side, float) - baseline[0] for side in (values, baseline)]
    mean = float(samples[0].mean() - samples[1].mean())
    counts = np.array([len(side) for side in samples])
    if counts.min() < MIN_SEED_COUNT:
        return Difference(mean, None)
    variances = np.array([side.var(ddof=1) if np.ptp(side) else 0 for side in samples])
    # Two equally likely values fill one side each with this probability.
    if mean and not variances.any() and 2 * 0.5 ** counts.sum() > error_rate:
        return Difference(mean, None)
    if all(float(value).is_integer() for value in (*values, *baseline)):
        variances = np.maximum(variances, _MIN_COUNT_VARIANCE)
    if not variances.any():
        return Difference(mean, (mean, mean))
    variances = variances / counts
    degrees_of_freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum()
    margin = float(stdtrit(degrees_of_freedom, 1 - error_rate / 2) * variances.sum() ** 0.5)
    return Difference(mean, (mean - margin, mean + margin))


def format_mean_and_std(values: Sequence[float], format_spec: str = '.4g') -> str:
    """Format the mean and, for several values, the sample standard deviation. Empty for none."""
    if not values:
        return ''
    mean = format(np.mean(values), format_spec)
    return f'{mean} ± {np.std(values, ddof=1):{format_spec}}' if len(values) > 1 else mean
