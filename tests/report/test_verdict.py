import math

import pytest

from mmgdpp.report.verdict import compare_groups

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
def test_assessment_follows_metric_direction(key, dataset_type, expected, build_group):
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
        'B against A: better in dinov2-9/fid -4 [-4.23, -3.77]. '
        'Intervals are at 95% confidence, from 3 against 3 seeds. '
        'Training time is 11.0 s (10 steps) against 11.0 s (10 steps). '
        "Settings that differ: amp is 'bf16' against not set."
    )


def test_precision_and_pixels_of_photographs_are_never_headlines(build_group):
    keys = ['dinov2-9/precision', 'pixels-9/coverage', 'pixels-9/fid']
    groups = [build_group('', dict.fromkeys(keys, values)) for values in (LOW, HIGH)]
    assert compare_groups(groups).verdicts[0].statement.count(': no clear difference, as') == 1


@pytest.mark.parametrize('baseline, values', [([1, 5, 9], [2, 7, 8]), ([1], [900])])
def test_overlap_or_one_seed_gives_no_clear_difference(baseline, values, build_group):
    groups = [build_group('', {'classes/kl': each}) for each in (baseline, values)]
    (verdict,) = compare_groups(groups).verdicts
    assert verdict.summarize_headlines(False) == 'no clear difference in classes/kl.'
    assert ('at least two seeds' in verdict.statement) == (len(values) == 1)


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
    groups[1].runs[0].test_results = {('iter_5.pth', 5): {'classes/kl': 7.0}}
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
