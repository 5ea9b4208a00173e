"""What the report shows for one group: its coverage and memorization statements, and its images."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .charts import get_group_color, render_spectrum_chart
from .runs import Run, RunGroup
from .snapshots import Snapshot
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
    runs = [run for run in group.runs if run.snapshots]
    runs = [run for run in runs if run.status == 'finished'] or runs
    if not runs:
        return view
    snapshots, latest = runs[0].snapshots, list(map(_select_snapshot, runs))
    view.shown_run, view.snapshot = runs[0], latest[0]
    # Values from different features cannot be averaged.
    latest = [snapshot for snapshot in latest if snapshot.features == latest[0].features]
    view.coverage_statement = _describe_coverage(latest)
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


def _describe_coverage(snapshots: Sequence[Snapshot]) -> str:
    steps = ' and '.join(f'{step:,}' for step in sorted({snapshot.step for snapshot in snapshots}))
    progress = f'after {steps} steps' + (f' ({len(snapshots)} seeds)' if len(snapshots) > 1 else '')
    if not (coverage := _format_measure(snapshots, 'coverage', '.0%')):
        reason = snapshots[0].no_claim_reason or 'Its latest snapshot holds only images.'
        return f'has no coverage figure {progress}. {reason}'
    features = snapshots[0].features
    statement = f'covers {coverage} of the real data {progress}, measured on {features}.'
    reference = _format_measure(snapshots, 'coverage_real', '.0%')
    return f'{statement} Held-out real data covers {reference}.' if reference else statement


def _describe_memorization(snapshots: Sequence[Snapshot]) -> str | None:
    if not (fraction := _format_measure(snapshots, 'near_copies', '.1%')):
        return None
    reference = _format_measure(snapshots, 'near_copies_real', '.1%')
    statement = f'has {fraction} near copies of training samples.'
    return f'{statement} Held-out real data has {reference}.' if reference else statement
