import pytest

from mmgdpp.report.group_view import build_group_view
from mmgdpp.report.runs import read_groups
from mmgdpp.utils.fileio import write_json

UNCLAIMED = {'no_claim_reason': 'The weights are missing.'}
PRETRAINED = {'features': 'dinov2_98px', 'coverage': 0.2, 'coverage_real': 0.96}


@pytest.mark.parametrize(
    'dataset_type, snapshots, expected',
    [
        ('Digits', [{}], 'covers 61% of the real data after 10 steps, measured on pixels.'),
        ('ImageFolder', [UNCLAIMED], 'has no coverage figure after 10 steps. The weights are'),
        ('ImageFolder', [{}], 'has no coverage figure after 10 steps. It was measured on pixels'),
        (
            'ImageFolder',
            [UNCLAIMED, PRETRAINED, UNCLAIMED],
            'covers 20% of the real data after 20 steps, measured on dinov2_98px. '
            'Held-out real data covers 96%.',
        ),
    ],
)
def test_coverage_is_claimed_only_on_valid_features(dataset_type, snapshots, expected, write_run):
    (group,) = read_groups([write_run('run', dataset_type, *snapshots)])
    assert build_group_view(group, 0).coverage_statement.startswith(expected)
    assert (0.61 in group.runs[0].validation_metrics.values()) == (dataset_type == 'Digits')


def test_memorization_statement_without_coverage_claim(write_run):
    snapshot = UNCLAIMED | {'near_copies': 0.25, 'near_copies_real': 0.01}
    (group,) = read_groups([write_run('run', 'ImageFolder', snapshot)])
    assert build_group_view(group, 0).memorization_statement == (
        'has 25.0% near copies of training samples. Held-out real data has 1.0%.'
    )


@pytest.mark.parametrize('snapshots', [[], [UNCLAIMED]])
def test_coverage_of_test_result_is_stated_if_snapshots_have_none(snapshots, write_run):
    work_dir = write_run('run', 'ImageFolder', *snapshots)
    metrics = {'dinov2-9/coverage': 0.448, 'dinov2-9/coverage_real': 0.97, 'pixels-9/coverage': 0.9}
    result = {'step': 10, 'checkpoint': 'final.pth', 'metrics': metrics}
    write_json(work_dir / 'test_results/final.json', result)
    assert build_group_view(read_groups([work_dir])[0], 0).coverage_statement == (
        'covers 45% of the real data after 10 steps, measured on dinov2-9. '
        'Held-out real data covers 97%.'
    )
