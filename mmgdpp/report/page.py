"""Render the report as one self-contained HTML file."""

import base64
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmgdpp.errors import InputError
from mmgdpp.utils.fileio import write_atomically
from mmgdpp.utils.outputs import check_output_file
from mmgdpp.utils.scores import Scores
from mmgdpp.utils.work_dir import FINAL_NAME

from .charts import render_history_chart
from .group_view import build_group_view
from .metric_rows import MetricRow, build_metric_rows
from .runs import Run, RunGroup, compare_run_settings, read_groups
from .snapshots import supports_pixel_metrics
from .statistics import CONFIDENCE_LEVEL, format_mean_and_std
from .tables import DIRECTION_ARROWS
from .verdict import TRAINING_TIME_LABEL, compare_groups

_LDGAN_KEYS = ('lambda', 'disc_steps', 'gen_steps')
_MOMENT_KEYS = ('real_mean', 'fake_mean', 'real_variance', 'fake_variance')


def write_report(
    work_dirs: Sequence[str | Path], out: str | Path, overwrite: bool = False
) -> list[str]:
    """Write the report on runs or comparisons.

    Args:
        work_dirs: Work directories of ``train`` or ``compare``. The first holds the baseline.
        out: The HTML file.
        overwrite: Let ``out`` replace a file that mmgdpp did not write.

    Returns:
        The statement of each verdict, followed by the coverage statement of each group.

    Raises:
        InputError: If ``out`` is not an HTML file or would destroy another file, or if a
            directory holds no run or a corrupt file.
    """
    if Path(out).suffix.lower() not in ('.html', '.htm'):
        raise InputError(f'`out` must be a file that ends in .html, got {out}.')
    path = check_output_file(out, overwrite=overwrite)
    groups = read_groups(list(map(Path, work_dirs)))
    comparison = compare_groups(groups)
    views = [build_group_view(group, index) for index, group in enumerate(groups)]
    allows_pixels = all(supports_pixel_metrics(run.config) for g in groups for run in g.runs)
    environment = Environment(
        loader=PackageLoader(__package__, '.'), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(png=_encode_data_url, mean_and_std=format_mean_and_std)
    page = environment.get_template('page.html').render(
        comparison=comparison,
        groups=views,
        settings=compare_run_settings([group.runs[0] for group in groups]),
        metric_tables=_build_metric_tables(groups, allows_pixels),
        chart_sections=_render_chart_sections(groups),
        allows_pixels=allows_pixels,
        arrows=DIRECTION_ARROWS,
        confidence=f'{CONFIDENCE_LEVEL:.0%}',
        training_time_label=TRAINING_TIME_LABEL,
    )
    with write_atomically(path) as file:
        file.write(page.encode(errors='replace'))
    statements = [f'{view.name} {view.coverage_statement}' for view in views]
    return [*(verdict.statement for verdict in comparison.verdicts), *statements]


def _encode_data_url(png: bytes) -> str:
    return 'data:image/png;base64,' + base64.b64encode(png).decode()


def _build_metric_tables(
    groups: Sequence[RunGroup], allows_pixels: bool
) -> dict[str, list[MetricRow]]:
    """Return a table for each tested checkpoint, and one of the latest validation, by title."""
    titles = {
        _get_test_title(run, name, step): (-step, name)
        for group in groups
        for run in group.runs
        for name, step in run.test_results
    }
    metrics = {
        title: [[_find_test_scores(run, title) for run in group.runs] for group in groups]
        for title in sorted(titles, key=titles.__getitem__)
    }
    metrics['Latest validation and snapshot'] = [
        [run.validation_metrics for run in group.runs] for group in groups
    ]
    tables = {title: build_metric_rows(each, allows_pixels) for title, each in metrics.items()}
    return {title: rows for title, rows in tables.items() if rows}


def _get_test_title(run: Run, name: str, step: int) -> str:
    if run.max_seconds and (name, step) == (FINAL_NAME, run.max_iters):
        return f'Test results of {name}, after {run.max_seconds:g} s'
    return f'Test results of {name}, step {step:,}'


def _find_test_scores(run: Run, title: str) -> Scores:
    results = run.test_results.items()
    return next((each for key, each in results if _get_test_title(run, *key) == title), Scores())


def _render_chart_sections(groups: Sequence[RunGroup]) -> dict[str, dict[str, bytes]]:
    """Return the charts by section and caption. One chart's runs have equal conditions."""
    all_runs = [group.runs for group in groups]
    keys = sorted({key for runs in all_runs for run in runs for key in run.series})
    scores = [[run.validation_metrics for run in runs] for runs in all_runs]
    sections = {
        'Metrics over time': {
            row.label: render_history_chart(
                [
                    [run for run in runs if row.includes(run.validation_metrics)]
                    for runs in all_runs
                ],
                row.key,
            )
            for row in build_metric_rows(scores, allows_pixels=True)
            if not row.is_per_class
        },
        'Losses': {
            key: render_history_chart(all_runs, key)
            for key in keys
            if 'loss' in key or key.startswith('gdpp_')
        },
        'Separation, update counts and feature moments': {
            key: render_history_chart(all_runs, key)
            for key in (*_LDGAN_KEYS, *_MOMENT_KEYS)
            if key in keys
        },
    }
    return {title: charts for title, charts in sections.items() if charts}
