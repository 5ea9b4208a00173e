"""Compare each group of runs with the first group, metric by metric."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from mmgdpp.utils.run_settings import find_differing_settings

from .metric_keys import (
    REFERENCE_SUFFIX,
    Direction,
    get_direction,
    is_result_key,
    select_headline_keys,
)
from .runs import Run, RunGroup
from .snapshots import supports_pixel_metrics
from .statistics import CONFIDENCE_LEVEL, Difference, estimate_difference

NO_CLEAR_DIFFERENCE = 'no clear difference'
TRAINING_TIME_LABEL = 'Training time, s'

Source = Literal['test', 'validation']


@dataclass(frozen=True)
class MetricRow:
    """One quantity over all groups.

    Attributes:
        key: The metric key, or ``TRAINING_TIME_LABEL``.
        direction: Which direction is better, if either.
        values: For each group, the finite values of its runs.
        reference_values: The values that held-out real data scored in those runs.
    """

    key: str
    direction: Direction | None
    values: list[list[float]]
    reference_values: list[float]


@dataclass(frozen=True)
class Finding:
    """One group's difference from the baseline on one quantity."""

    row: MetricRow
    difference: Difference
    is_headline: bool

    @property
    def assessment(self) -> str:
        """``'better'``, ``'worse'``, ``NO_CLEAR_DIFFERENCE``, or else the sign as a word."""
        if not self.difference.is_clear:
            return NO_CLEAR_DIFFERENCE
        is_higher = self.difference.mean > 0
        if self.row.key == TRAINING_TIME_LABEL:
            return 'slower' if is_higher else 'faster'
        if self.row.direction is None:
            return 'higher' if is_higher else 'lower'
        return 'better' if is_higher == (self.row.direction == 'higher') else 'worse'


@dataclass(frozen=True)
class Verdict:
    """The comparison of one group with the baseline.

    Attributes:
        group_index: The group's index.
        title: The names of both groups.
        findings: The quantities that both groups have, headlines first.
        notes: Sentences on the seeds, the training time and any excluded runs.
        settings_note: A sentence that names every setting in which the two groups differ.
    """

    group_index: int
    title: str
    findings: list[Finding]
    notes: list[str]
    settings_note: str

    @property
    def statement(self) -> str:
        """The whole verdict as text, with the headline differences."""
        return ' '.join(
            [f'{self.title}: {self.summarize_headlines(True)}', *self.notes, self.settings_note]
        )

    def summarize_headlines(self, include_differences: bool) -> str:
        """Return a sentence that lists the headline metrics by assessment."""
        labels: dict[str, list[str]] = {}
        for finding in (finding for finding in self.findings if finding.is_headline):
            suffix = f' {finding.difference}' if include_differences else ''
            labels.setdefault(finding.assessment, []).append(finding.row.key + suffix)
        if not labels:
            return f'{NO_CLEAR_DIFFERENCE}, as their finished runs share no metric that ranks them.'
        clauses = (f'{assessment} in {" and ".join(keys)}' for assessment, keys in labels.items())
        return '; '.join(clauses) + '.'


@dataclass(frozen=True)
class Comparison:
    """The results of several groups of runs.

    Attributes:
        groups: The groups. The first is the baseline.
        source: ``'test'`` if every finished run has test results, and else ``'validation'``.
        rows: The finished runs' metrics from that source, headlines first, and their training time.
        verdicts: A verdict for each group after the first.
    """

    groups: list[RunGroup]
    source: Source
    rows: list[MetricRow]
    verdicts: list[Verdict]


def compare_groups(groups: Sequence[RunGroup]) -> Comparison:
    """Compare the finished runs of each group with those of the first group."""
    finished = [[run for run in group.runs if run.status == 'finished'] for group in groups]
    all_finished = [run for runs in finished for run in runs]
    source: Source = 'test' if all(run.test_metrics for run in all_finished) else 'validation'
    allows_pixels = all(supports_pixel_metrics(run.config) for run in all_finished)
    metrics = [[get_final_metrics(run, source) for run in runs] for runs in finished]
    rows = {row.key: row for row in build_metric_rows(metrics, allows_pixels)}
    headline_keys = select_headline_keys(rows, allows_pixels)
    ordered_rows = [rows[key] for key in dict.fromkeys([*headline_keys, *rows])]
    seconds = [[run.train_seconds for run in runs if run.train_seconds] for runs in finished]
    ordered_rows.append(MetricRow(TRAINING_TIME_LABEL, 'lower', seconds, []))
    verdicts = [
        _build_verdict(groups, index, ordered_rows, allows_pixels)
        for index in range(1, len(groups))
    ]
    return Comparison(list(groups), source, ordered_rows, verdicts)


def get_final_metrics(run: Run, source: Source) -> dict[str, float]:
    """Return a finished run's metric values from ``source``. Any other run has none."""
    if run.status != 'finished':
        return {}
    return run.test_metrics if source == 'test' else run.validation_metrics


def build_metric_rows(
    metrics: Sequence[Sequence[Mapping[str, float]]], allows_pixels: bool
) -> list[MetricRow]:
    """Turn metric values by group and by run into one row for each result key."""
    all_metrics = [run_metrics for group in metrics for run_metrics in group]
    return [
        MetricRow(
            key,
            get_direction(key, allows_pixels),
            [_collect_values(group, key) for group in metrics],
            list(dict.fromkeys(_collect_values(all_metrics, key + REFERENCE_SUFFIX))),
        )
        for key in sorted(set().union(*all_metrics))
        if is_result_key(key)
    ]


def describe_excluded_runs(group: RunGroup) -> str:
    """Count the group's runs that did not finish, as in ``'1 diverged, 2 failed'``."""
    counts = Counter(run.status for run in group.runs if run.status != 'finished')
    return ', '.join(f'{count} {status}' for status, count in sorted(counts.items()))


def _collect_values(metrics: Iterable[Mapping[str, float]], key: str) -> list[float]:
    return [each[key] for each in metrics if math.isfinite(each.get(key, math.nan))]


def _build_verdict(
    groups: Sequence[RunGroup], index: int, rows: Sequence[MetricRow], allows_pixels: bool
) -> Verdict:
    shared_rows = [row for row in rows if row.values[0] and row.values[index]]
    headline_keys = select_headline_keys([row.key for row in shared_rows], allows_pixels)
    findings = [
        Finding(
            row, estimate_difference(row.values[index], row.values[0]), row.key in headline_keys
        )
        for row in shared_rows
    ]
    findings.sort(key=lambda finding: not finding.is_headline)
    title = f'{groups[index].name} against {groups[0].name}'
    notes = _build_notes(groups, index, findings)
    return Verdict(index, title, findings, notes, _describe_settings(groups[index], groups[0]))


def _describe_settings(*groups: RunGroup) -> str:
    settings = find_differing_settings([group.runs[0].settings for group in groups])
    clauses = [
        f'{key} is ' + ' against '.join('not set' if v is None else repr(v) for v in values)
        for key, values in settings.items()
    ]
    return f'Settings that differ: {"; ".join(clauses) or "none"}.'


def _describe_training_time(group: RunGroup) -> str:
    runs = [run for run in group.runs if run.status == 'finished' and run.train_seconds]
    seconds, step_count = fmean(r.train_seconds for r in runs), fmean(r.max_iters for r in runs)
    return f'{seconds:,.1f} s ({step_count:,.0f} steps)'


def _build_notes(groups: Sequence[RunGroup], index: int, findings: Sequence[Finding]) -> list[str]:
    notes = []
    if findings and findings[0].is_headline:
        counts = [len(findings[0].row.values[side]) for side in (index, 0)]
        notes.append(
            f'Intervals are at {CONFIDENCE_LEVEL:.0%} confidence, from {counts[0]} against '
            f'{counts[1]} seeds.'
            if min(counts) > 1
            else 'A confidence interval needs at least two seeds on each side.'
        )
    if findings and findings[-1].row.key == TRAINING_TIME_LABEL:
        times = [_describe_training_time(groups[side]) for side in (index, 0)]
        notes.append(f'Training time is {times[0]} against {times[1]}.')
    for group in (groups[index], groups[0]):
        if excluded := describe_excluded_runs(group):
            notes.append(f'Excluded runs of {group.name}: {excluded} (of {len(group.runs)}).')
    return notes
