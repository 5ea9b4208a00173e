"""What the report shows for one group: its coverage and memorization statements, and its images."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mmgdpp.utils.scores import Scores

from .charts import get_group_color, render_spectrum_chart
from .headlines import get_measure, get_prefix, select_headline_rows
from .metric_rows import build_metric_rows
from .runs import Run, RunGroup
from .snapshots import Snapshot, supports_pixel_metrics
from .statistics import format_mean_and_std

_MAX_SAMPLE_IMAGE_COUNT = 5


@dataclass
class GroupView:
    """The template's data for one group. Images are PNG bytes, and are those of one run.

    Attributes:
        name: The group's name.
        color: Its color in the charts.
        excluded_runs: Its runs that have not finished.
        coverage_statement: A sentence that continues the name.
        memorization_statement: The same for near copies, if they were measured.
        shown_run: The run whose images are shown.
        snapshot: That run's snapshot from which the statements come.
        sample_images: Its fixed samples by step.
        spectrum_chart: The spectra of that snapshot of each run.
    """

    name: str
    color: str
    excluded_runs: list[Run]
    coverage_statement: str = 'has no snapshot of its samples yet.'
    memorization_statement: str | None = None
    shown_run: Run | None = None
    snapshot: Snapshot | None = None
    sample_images: dict[int, bytes] = field(default_factory=dict)
    spectrum_chart: bytes | None = None


def build_group_view(group: RunGroup, group_index: int) -> GroupView:
    """Describe the group's finished runs or, if it has none, all of its runs."""
    excluded_runs = [run for run in group.runs if run.status != 'finished']
    view = GroupView(group.name, get_group_color(group_index), excluded_runs)
    runs = [run for run in group.runs if run.status == 'finished'] or group.runs
    scored_statement = _describe_scored_coverage(runs)
    if not (runs := [run for run in runs if run.snapshots]):
        view.coverage_statement = scored_statement or view.coverage_statement
        return view
    snapshots, latest = runs[0].snapshots, list(map(_select_snapshot, runs))
    view.shown_run, view.snapshot = runs[0], latest[0]
    latest = [snapshot for snapshot in latest if _is_comparable(snapshot, latest[0])]
    view.coverage_statement = (
        _describe_snapshot_coverage(latest)
        or scored_statement
        or _describe_missing_coverage(latest, runs[0])
    )
    view.memorization_statement = _describe_memorization(latest)
    for index in np.linspace(0, len(snapshots) - 1, _MAX_SAMPLE_IMAGE_COUNT).round().astype(int):
        if image := snapshots[index].read_image():
            view.sample_images[snapshots[index].step] = image
    if latest[0].real_spectrum:
        view.spectrum_chart = render_spectrum_chart(latest, group_index)
    return view


def _select_snapshot(run: Run) -> Snapshot:
    """Return the latest snapshot that supports a coverage claim, or else the latest one."""
    return ([each for each in run.snapshots if not each.no_claim_reason] or run.snapshots)[-1]


def _format_measure(snapshots: Sequence[Snapshot], name: str, format_spec: str) -> str:
    values = [snapshot.measures[name] for snapshot in snapshots if name in snapshot.measures]
    return format_mean_and_std(list(set(values)) if name.endswith('_real') else values, format_spec)


def _is_comparable(snapshot: Snapshot, other: Snapshot) -> bool:
    return (snapshot.features, snapshot.conditions) == (other.features, other.conditions)


def _describe_progress(steps: Sequence[int]) -> str:
    step_text = ' to '.join(f'{step:,}' for step in sorted({min(steps), max(steps)}))
    return f'after {step_text} steps' + (f' ({len(steps)} seeds)' if len(steps) > 1 else '')


def _describe_coverage(coverage: str, reference: str, steps: Sequence[int], features: str) -> str:
    progress = _describe_progress(steps)
    statement = f'covers {coverage} of the real data {progress}, measured on {features}.'
    return f'{statement} Held-out real data covers {reference}.' if reference else statement


def _describe_snapshot_coverage(snapshots: Sequence[Snapshot]) -> str | None:
    if not (coverage := _format_measure(snapshots, 'coverage', '.0%')):
        return None
    reference = _format_measure(snapshots, 'coverage_real', '.0%')
    steps = [snapshot.step for snapshot in snapshots]
    return _describe_coverage(coverage, reference, steps, snapshots[0].features)


def _describe_scored_coverage(runs: Sequence[Run]) -> str | None:
    """State the coverage of each run's latest test or, if that has none, of its validation."""
    allows_pixels = supports_pixel_metrics(runs[0].config)
    for get_result in (_get_latest_test, _get_latest_validation):
        results = list(map(get_result, runs))
        rows = build_metric_rows([[scores for _, scores in results]], allows_pixels)
        rows = [row for row in rows if get_measure(row) == 'coverage' and row.values[0]]
        if row := next(iter(select_headline_rows(rows)), None):
            return _describe_coverage(
                format_mean_and_std(row.values[0], '.0%'),
                format_mean_and_std(row.reference_values, '.0%'),
                [step for step, scores in results if row.includes(scores)],
                get_prefix(row),
            )
    return None


def _get_latest_test(run: Run) -> tuple[int, Scores]:
    results = [(step, scores) for (_, step), scores in run.test_results.items()]
    return max(results, key=lambda result: result[0], default=(0, Scores()))


def _get_latest_validation(run: Run) -> tuple[int, Scores]:
    steps = (max(series) for key, series in run.series.items() if key.endswith('/coverage'))
    return max(steps, default=0), run.validation_metrics


def _describe_missing_coverage(snapshots: Sequence[Snapshot], run: Run) -> str:
    progress = _describe_progress([snapshot.step for snapshot in snapshots])
    reason = snapshots[0].no_claim_reason or 'Its latest snapshot holds only images.'
    keys = set(run.validation_metrics).union(*run.test_results.values())
    if any(key.endswith('/coverage') for key in keys):
        reason += ' The coverage in the tables is on pixels, which cannot rank photographs.'
    return f'has no coverage figure {progress}. {reason}'


def _describe_memorization(snapshots: Sequence[Snapshot]) -> str | None:
    if not (fraction := _format_measure(snapshots, 'near_copies', '.1%')):
        return None
    reference = _format_measure(snapshots, 'near_copies_real', '.1%')
    statement = f'has {fraction} near copies of training samples.'
    return f'{statement} Held-out real data has {reference}.' if reference else statement
