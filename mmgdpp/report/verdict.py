"""Compare each group of runs with the first group, metric by metric."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from mmgdpp.utils.scores import Scores, list_differences

from .headlines import select_headline_rows
from .metric_rows import MetricRow, build_metric_rows
from .runs import Run, RunGroup, compare_run_settings
from .snapshots import supports_pixel_metrics
from .statistics import CONFIDENCE_LEVEL, MIN_SEED_COUNT, Difference, estimate_difference

NO_CLEAR_DIFFERENCE = 'no clear difference'
TRAINING_TIME_LABEL = 'Training time, s'
# The fraction of a verdict's error rate that its headline metrics divide among themselves.
_HEADLINE_FRACTION = 0.8

Source = Literal['test', 'validation']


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
        notes: Sentences on the seeds, the training time, and what was left out.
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
            labels.setdefault(finding.assessment, []).append(finding.row.label + suffix)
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
    scores = [[get_final_metrics(run, source) for run in runs] for runs in finished]
    rows = build_metric_rows(scores, allows_pixels)
    headline_rows = select_headline_rows(rows)
    rows = [*headline_rows, *(row for row in rows if row not in headline_rows)]
    seconds = [[run.train_seconds for run in runs if run.train_seconds] for runs in finished]
    time_row = MetricRow(TRAINING_TIME_LABEL, 'lower', seconds)
    verdicts = [_build_verdict(groups, index, rows, time_row) for index in range(1, len(groups))]
    return Comparison(list(groups), source, [*rows, time_row], verdicts)


def get_final_metrics(run: Run, source: Source) -> Scores:
    """Return a finished run's metric values from ``source``. Any other run has none."""
    if run.status != 'finished':
        return Scores()
    return run.test_metrics if source == 'test' else run.validation_metrics


def describe_excluded_runs(group: RunGroup) -> str:
    """Count the group's runs that did not finish, as in ``'1 diverged, 2 failed'``."""
    counts = Counter(run.status for run in group.runs if run.status != 'finished')
    return ', '.join(f'{count} {status}' for status, count in sorted(counts.items()))


def _build_verdict(
    groups: Sequence[RunGroup], index: int, rows: Sequence[MetricRow], time_row: MetricRow
) -> Verdict:
    pair = (groups[index], groups[0])
    findings = _estimate_metrics(rows, index, (1 - CONFIDENCE_LEVEL) / (len(groups) - 1))
    notes = [*_describe_seeds(findings, index), *_describe_uncompared_rows(rows, index)]
    if time_row.values[index] and time_row.values[0]:
        notes.append(f'Training time is {" against ".join(map(_describe_training_time, pair))}.')
        max_seconds = [group.runs[0].max_seconds for group in pair]
        if max_seconds[0] is None or max_seconds[0] != max_seconds[1]:
            difference = estimate_difference(time_row.values[index], time_row.values[0])
            findings.append(Finding(time_row, difference, is_headline=False))
    for group in pair:
        if excluded := describe_excluded_runs(group):
            notes.append(f'Excluded runs of {group.name}: {excluded} (of {len(group.runs)}).')
    title = ' against '.join(group.name for group in pair)
    return Verdict(index, title, findings, notes, _describe_settings(*pair))


def _estimate_metrics(rows: Sequence[MetricRow], index: int, error_rate: float) -> list[Finding]:
    """Return findings of which any is false with at most ``error_rate``, by Bonferroni's bound."""
    shared_rows = [row for row in rows if row.values[0] and row.values[index]]
    headline_rows = select_headline_rows(shared_rows)
    other_rows = [row for row in shared_rows if row not in headline_rows]
    fraction = _HEADLINE_FRACTION if headline_rows and other_rows else float(bool(headline_rows))
    return [
        Finding(
            row,
            estimate_difference(row.values[index], row.values[0], rate / len(family)),
            is_headline=family is headline_rows,
        )
        for family, rate in (
            (headline_rows, fraction * error_rate),
            (other_rows, (1 - fraction) * error_rate),
        )
        for row in family
    ]


def _describe_seeds(findings: Sequence[Finding], index: int) -> list[str]:
    if not findings or not findings[0].is_headline:
        return []
    counts = [len(findings[0].row.values[side]) for side in (index, 0)]
    if min(counts) < MIN_SEED_COUNT:
        return [f'A confidence interval needs at least {MIN_SEED_COUNT} seeds on each side.']
    return [
        f'All intervals hold together at {CONFIDENCE_LEVEL:.0%} confidence, from {counts[0]} '
        f'against {counts[1]} seeds.'
    ]


def _describe_uncompared_rows(rows: Sequence[MetricRow], index: int) -> list[str]:
    """Name the conditions in which values of one key differ between a group and the baseline."""
    qualified_rows = [row for row in rows if row.qualifier]
    differences = dict.fromkeys(
        difference
        for row in qualified_rows
        for other in qualified_rows
        if row.key == other.key and row.values[index] and other.values[0]
        for difference in list_differences(row.conditions or {}, other.conditions or {})
    )
    if not differences:
        return []
    return [f'Scores are not compared where their conditions differ: {", ".join(differences)}.']


def _describe_settings(*groups: RunGroup) -> str:
    settings = compare_run_settings([group.runs[0] for group in groups])
    clauses = [
        f'{key} is ' + ' against '.join('not set' if v is None else repr(v) for v in values)
        for key, values in settings.items()
    ]
    return f'Settings that differ: {"; ".join(clauses) or "none"}.'


def _describe_training_time(group: RunGroup) -> str:
    runs = [run for run in group.runs if run.status == 'finished' and run.train_seconds]
    seconds, step_count = fmean(r.train_seconds for r in runs), fmean(r.max_iters for r in runs)
    return f'{seconds:,.1f} s ({step_count:,.0f} steps)'
