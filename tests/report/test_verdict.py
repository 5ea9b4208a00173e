import math

import numpy as np
import pytest

from mmgdpp.report.verdict import compare_groups
from mmgdpp.utils.scores import Scores

LOW, HIGH = [1.0, 1.1, 1.2], [5.0, 5.1, 5.2]


def get_assessments(*groups):
    (verdict,) = compare_groups(groups).verdicts
    return {finding.row.key: finding.assessment for finding in verdict.findings}


@pytest.mark.parametrize(
    'key, dataset_type, expected',
    [
        ('dinov2_98px-2000/fid', 'ImageFolder', 'worse'),
        ('dinov2_98px-2000/coverage', 'ImageFolder', 'better'),
        ('FID-Full-50k/fid', 'ImageFolder', 'worse'),
        ('swd/avg', 'ImageFolder', 'worse'),
        ('ms-ssim/avg', 'ImageFolder', 'worse'),
        ('pixels-2000/coverage', 'ImageFolder', 'higher'),
        ('pixels-2000/near_copies', 'ImageFolder', 'worse'),
        ('pixels-2000/coverage', 'Digits', 'better'),
        ('mixture/modes', 'GaussianMixture', 'better'),
        ('mixture/spread', 'GaussianMixture', 'higher'),
        ('custom/value', 'Digits', 'higher'),
    ],
)
def test_scores_of_earlier_releases_keep_their_direction(key, dataset_type, expected, build_group):
    low, high = (build_group('', {key: values}, dataset_type) for values in (LOW, HIGH))
    assert get_assessments(low, high)[key] == expected
    opposite = {'better': 'worse', 'worse': 'better', 'higher': 'lower'}[expected]
    assert get_assessments(high, low)[key] == opposite


def test_statement_has_headline_interval_and_training_time(build_group):
    keys = [
        'dinov2-9/precision',
        'dinov2-9/fid',
        'pixels-9/coverage',
        'classifier-9/fid',
        'swd/avg',
    ]
    baseline, variant = (
        build_group(name, dict.fromkeys(keys, values)) for name, values in (('A', HIGH), ('B', LOW))
    )
    variant.runs[0].config['amp'] = 'bf16'
    assert compare_groups([baseline, variant]).verdicts[0].statement == (
        'B against A: better in dinov2-9/fid -4 [-4.24, -3.76]. '
        'All intervals hold together at 95% confidence, from 3 against 3 seeds. '
        'Training time is 11.0 s (10 steps) against 11.0 s (10 steps). '
        "Settings that differ: amp is 'bf16' against not set."
    )


def test_precision_and_pixels_of_photographs_are_never_headlines(build_group):
    keys = ['dinov2-9/precision', 'pixels-9/coverage', 'pixels-9/fid']
    groups = [build_group('', dict.fromkeys(keys, values)) for values in (LOW, HIGH)]
    assert compare_groups(groups).verdicts[0].statement.count(': no clear difference, as') == 1


@pytest.mark.parametrize(
    'baseline, values', [([1, 5, 9], [2, 7, 8]), ([1], [900]), ([1, 1.1], [900, 900.1])]
)
def test_overlap_or_too_few_seeds_gives_no_clear_difference(baseline, values, build_group):
    groups = [build_group('', {'classes/kl': each}) for each in (baseline, values)]
    (verdict,) = compare_groups(groups).verdicts
    assert verdict.summarize_headlines(False) == 'no clear difference in classes/kl.'
    assert ('at least 3 seeds' in verdict.statement) == (len(values) < 3)


def test_unfinished_runs_and_non_finite_values_are_excluded(build_group):
    variant = build_group('B', {'classes/kl': [1, 2, math.nan, 900]})
    variant.runs[3].max_iters = 20
    comparison = compare_groups([build_group('A', {'classes/kl': HIGH}), variant])
    assert comparison.rows[0].values == [HIGH, [1, 2]]
    assert 'Excluded runs of B: 1 unfinished (of 4).' in comparison.verdicts[0].notes


def test_test_values_are_not_mixed_with_validation_values(build_group):
    groups = [build_group(name, {'classes/kl': HIGH}) for name in 'AB']
    for run in [*groups[0].runs, *groups[1].runs]:
        run.series['classes/kl'] = {5: 9.0, 10: 1.0}
    groups[1].runs[0].test_results = {('iter_5.pth', 5): Scores({'classes/kl': 7.0})}
    comparison = compare_groups(groups)
    assert (comparison.source, comparison.rows[0].values) == ('validation', [[1.0] * 3] * 2)


def test_rows_attach_reference_and_omit_counts(build_group):
    metrics = {'d/fid': LOW, 'd/fid_real': [0.5] * 3, 'd/real_nums': [9] * 3}
    row, training_time_row = compare_groups([build_group('A', metrics)]).rows
    assert (row.key, row.reference_values, training_time_row.values) == (
        'd/fid',
        [0.5],
        [[7, 11, 15]],
    )


def build_record(higher_is_better, **conditions):
    return {'prefix': 'd', 'higher_is_better': higher_is_better, 'size': 32, **conditions}


def test_direction_is_the_declared_one(build_group):
    conditions = [build_record({'fid': True, 'error': False})]
    keys = ('d/fid', 'd/error', 'd/kl', 'd/error/fid', 'undeclared/fid')
    groups = [build_group('', dict.fromkeys(keys, v), conditions=conditions) for v in (LOW, HIGH)]
    assessments = get_assessments(*groups)
    assert [assessments[key] for key in keys] == ['better', 'worse', 'higher', 'worse', 'higher']
    assert compare_groups(groups).verdicts[0].summarize_headlines(False) == 'better in d/fid.'


@pytest.mark.parametrize('name', ['real_data', 'size', 'channels', 'value_range', 'extractor'])
def test_scores_under_other_conditions_are_neither_ranked_nor_averaged(name, build_group):
    first, second = (
        build_group(
            '',
            {'d/fid': values, 'd/fid_real': values[:1] * 3},
            conditions=[build_record({'fid': False}, **{name: condition})],
        )
        for values, condition in ((LOW, 'a'), (HIGH, 'b'))
    )
    comparison = compare_groups([first, second])
    assert [(row.label, row.values, row.reference_values) for row in comparison.rows[:2]] == [
        (f'd/fid ({name} a)', [LOW, []], LOW[:1]),
        (f'd/fid ({name} b)', [[], HIGH], HIGH[:1]),
    ]
    assert 'd/fid' not in get_assessments(first, second)
    assert f'conditions differ: {name} (b and a).' in comparison.verdicts[0].statement

    first.runs += second.runs
    assert [row.values for row in compare_groups([first]).rows[:2]] == [[LOW], [HIGH]]


def draw_ring_metrics(rng, seed_count):
    """A run has 7 or 8 modes, and its KL is near one of two values accordingly."""
    modes = rng.integers(7, 9, seed_count)
    return {
        'mixture/modes': modes.astype(float),
        'mixture/kl': np.log(8 / modes) + rng.exponential(0.005, seed_count),
        'mixture/high_quality': rng.normal(95, 1, seed_count),
    }


def draw_independent_metrics(rng, seed_count):
    keys = ('d/fid', 'd/coverage', 'd/kid', 'd/recall', 'd/precision', 'd/density')
    return {key: rng.normal(size=seed_count) for key in keys}


@pytest.mark.parametrize(
    'draw, seed_count, group_count',
    [
        (draw_ring_metrics, 2, 2),
        (draw_ring_metrics, 3, 2),
        (draw_ring_metrics, 5, 2),
        (draw_independent_metrics, 3, 3),
    ],
)
def test_any_false_finding_has_a_rate_of_at_most_5_percent(
    draw, seed_count, group_count, build_group
):
    rng, false_count, trial_count = np.random.default_rng(0), 0, 500
    for _ in range(trial_count):
        groups = [build_group('', draw(rng, seed_count)) for _ in range(group_count)]
        verdicts = compare_groups(groups).verdicts
        false_count += any(f.difference.is_clear for v in verdicts for f in v.findings)
    assert false_count <= 0.05 * trial_count
    assert bool(false_count) == (seed_count > 2)
