"""Plot the first two columns of a table, with one line for each row."""

from collections.abc import Sequence
from pathlib import Path

from experiments import Table
from matplotlib.figure import Figure

from mmgdpp.report.charts import compute_mean_and_std
from mmgdpp.report.runs import RunGroup, Series


def list_series(group: RunGroup, key: str) -> list[Series]:
    """Return each run's values of ``key`` by percent of the run."""
    return [
        {100 * step // max(series): value for step, value in series.items()}
        for series in (run.series[key] for run in group.runs if key in run.series)
    ]


def write_plot(table: Table, groups: Sequence[RunGroup], path: Path) -> None:
    """Write the means over the seeds, with bands of one standard deviation."""
    columns = list(table.columns.items())[:2]
    figure = Figure((2 + 3.6 * len(columns), 3), layout='constrained')
    for index, (title, (key, _)) in enumerate(columns, 1):
        axes = figure.add_subplot(1, len(columns), index, xlabel='% of the run', title=title)
        axes.spines[['top', 'right']].set_visible(False)
        for group in groups:
            if not (series := list_series(group, key)):
                continue
            x, mean, std = compute_mean_and_std(series)
            (line,) = axes.plot(x, mean, marker='.', label=group.name)
            axes.fill_between(x, mean - std, mean + std, fc=line.get_color(), alpha=0.15)
    figure.legend(*axes.get_legend_handles_labels(), loc='outside right upper', frameon=False)
    figure.savefig(path, dpi=100)
