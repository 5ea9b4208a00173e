"""Plot the first two columns of a table, with one line for each row."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from experiments import Table
from matplotlib.figure import Figure

from mmgdpp.report.charts import compute_mean_and_std
from mmgdpp.report.runs import RunGroup, Series


def build_lines(table: Table, groups: Sequence[RunGroup], key: str) -> dict[str, list[Series]]:
    """Return each line's series of ``key``, by percent of the run or by ``swept_setting``."""
    lines: dict[str, list[Series]] = defaultdict(list)
    for group in groups:
        for series in (run.series[key] for run in group.runs if key in run.series):
            last_step = max(series)
            if table.swept_setting is None:
                lines[group.name].append({100 * step // last_step: series[step] for step in series})
            else:
                name, _, setting = group.name.rpartition(', ')
                lines[name].append({int(setting): series[last_step]})
    return lines


def write_plot(table: Table, groups: Sequence[RunGroup], path: Path) -> None:
    """Write the means over the seeds, with bands of one standard deviation."""
    columns = list(table.columns.items())[:2]
    figure = Figure((2 + 3.6 * len(columns), 3), layout='constrained')
    xlabel = table.swept_setting or '% of the run'
    for index, (title, (key, _)) in enumerate(columns, 1):
        axes = figure.add_subplot(1, len(columns), index, xlabel=xlabel, title=title)
        axes.spines[['top', 'right']].set_visible(False)
        for name, series in build_lines(table, groups, key).items():
            x, mean, std = compute_mean_and_std(series)
            (line,) = axes.plot(x, mean, marker='.', label=name)
            axes.fill_between(x, mean - std, mean + std, fc=line.get_color(), alpha=0.15)
    figure.legend(*axes.get_legend_handles_labels(), loc='outside right upper', frameon=False)
    figure.savefig(path, dpi=100)
