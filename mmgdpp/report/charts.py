"""The report's charts as PNG bytes. Each group has a color, which the page's legend names."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from .metric_rows import REFERENCE_SUFFIX
from .runs import Run, Series
from .snapshots import Snapshot

_MAX_POINT_COUNT = 400
_MAX_MARKED_POINT_COUNT = 14


def get_group_color(group_index: int) -> str:
    """Return the color of a group as a hex string."""
    return to_hex(colormaps['tab10'](group_index % 10))


def compute_mean_and_std(series: Sequence[Series]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all steps, and at each the mean and sample standard deviation of the finite values."""
    steps = sorted(set().union(*series))
    table = np.ma.masked_invalid([[values.get(s, np.nan) for s in steps] for values in series])
    std = np.ma.sqrt(table.var(0) * table.count(0) / np.maximum(table.count(0) - 1, 1))
    return np.array(steps), table.mean(0).filled(np.nan), std.filled(0)


def render_history_chart(groups: Sequence[Sequence[Run]], key: str) -> bytes:
    """Plot each group's mean ± standard deviation of ``key``, and held-out real data's value."""
    figure, axes = _create_axes('step')
    for index, runs in enumerate(groups):
        if series := [run.series[key] for run in runs if key in run.series]:
            steps, mean, std = map(_downsample_curve, compute_mean_and_std(series))
            color = get_group_color(index)
            _plot_line(axes, steps, mean, color)
            axes.fill_between(steps, mean - std, mean + std, color=color, alpha=0.2, linewidth=0)
    references = (run.series.get(key + REFERENCE_SUFFIX) for runs in groups for run in runs)
    if values := [series[max(series)] for series in references if series]:
        axes.axhline(float(np.mean(values)), color='black', linestyle='--', linewidth=1)
    return _encode_png(figure)


def render_spectrum_chart(snapshots: Sequence[Snapshot], group_index: int) -> bytes:
    """Plot the real and the generated kernel eigenvalues of each snapshot."""
    figure, axes = _create_axes('rank')
    for snapshot in snapshots:
        spectra = (snapshot.real_spectrum, snapshot.fake_spectrum)
        for values, style in zip(spectra, ('k--', get_group_color(group_index)), strict=True):
            _plot_line(axes, np.arange(1, len(values) + 1), np.maximum(values, 1e-8), style)
    axes.set_yscale('log')
    axes.legend(['real', 'generated'], frameon=False, fontsize=8)
    return _encode_png(figure)


def _create_axes(xlabel: str) -> tuple[Figure, Axes]:
    figure = Figure((3.7, 2.4))
    axes = figure.add_axes((0.17, 0.19, 0.78, 0.74), xlabel=xlabel)
    axes.spines[['top', 'right']].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.locator_params(nbins=5)
    return figure, axes


def _plot_line(axes: Axes, x: np.ndarray, y: np.ndarray, style: str) -> None:
    axes.plot(x, y, style, linewidth=1.2, marker='.' if len(x) <= _MAX_MARKED_POINT_COUNT else '')


def _downsample_curve(curve: np.ndarray) -> np.ndarray:
    """Average consecutive points until at most ``_MAX_POINT_COUNT`` remain."""
    starts = np.arange(0, len(curve), -(-len(curve) // _MAX_POINT_COUNT))
    return np.add.reduceat(curve, starts) / np.diff(starts, append=len(curve))


def _encode_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format='png', dpi=130)
    return buffer.getvalue()
