"""Summaries of a value over seeds, and the confidence interval of a difference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class Difference:
    """A difference of two means, and its confidence interval if each side has two values."""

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


def estimate_difference(values: Sequence[float], baseline: Sequence[float]) -> Difference:
    """Return ``mean(values) - mean(baseline)`` with Welch's interval at ``CONFIDENCE_LEVEL``."""
    # Centering makes equal constants exactly zero, so that rounding cannot create a difference.
    samples = [np.asarray(side, float) - baseline[0] for side in (values, baseline)]
    mean = float(samples[0].mean() - samples[1].mean())
    counts = np.array([len(side) for side in samples])
    if counts.min() < 2:
        return Difference(mean, None)
    variances = np.array([side.var(ddof=1) for side in samples]) / counts
    if not variances.any():
        return Difference(mean, (mean, mean))
    degrees_of_freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum()
    margin = float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * variances.sum() ** 0.5)
    return Difference(mean, (mean - margin, mean + margin))


def format_mean_and_std(values: Sequence[float], format_spec: str = '.4g') -> str:
    """Format the mean and, for several values, the sample standard deviation. Empty for none."""
    if not values:
        return ''
    mean = format(np.mean(values), format_spec)
    return f'{mean} ± {np.std(values, ddof=1):{format_spec}}' if len(values) > 1 else mean
