import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmgdpp.datasets import BatchDataset
from mmgdpp.evaluation.diagnosis import REQUIRED_MEASURES, RealGroups, diagnose_generator
from mmgdpp.evaluation.extractors import Extractor
from mmgdpp.evaluation.scorer import GeneratedSamples, Scorer
from mmgdpp.visualization.diagnosis.summary import summarize_changes, summarize_faults


def draw_points(class_sizes, std=1):
    labels = torch.arange(6).repeat_interleave(torch.tensor(class_sizes))
    return std * torch.randn(len(labels), 12) + 6 * torch.eye(12)[labels], labels


class Points(BatchDataset):
    classes = 'abcdef'

    def __init__(self):
        self.points, self.labels = draw_points([150] * 6)

    def __len__(self):
        return len(self.points)

    def read(self, indices):
        return self.points[indices]


@pytest.fixture(scope='module')
def scorer():
    torch.manual_seed(1)
    return Scorer(Extractor(), Points(), np.arange(900), 900, REQUIRED_MEASURES, 5)


@pytest.fixture(scope='module')
def diagnose_points(scorer):
    groups = RealGroups(scorer.features)

    def diagnose_points(class_sizes, std=1, has_class_ratios=True):
        samples = GeneratedSamples(draw_points(class_sizes, std)[0], None, np.arange(0), ())
        return diagnose_generator(scorer, groups, scorer.score_samples(samples, has_class_ratios))

    return diagnose_points


@settings(max_examples=10)
@given(st.integers(1, 300))
def test_real_samples_raise_no_alarm(diagnose_points, class_size):
    torch.manual_seed(class_size)
    summary = summarize_faults(diagnose_points([class_size] * 6), 'It', 'points')
    assert 'no fault' in summary and ('too few' in summary) == (6 * class_size < 100)


@pytest.mark.parametrize(
    ('class_sizes', 'std', 'expected'),
    [
        ([0, 200, 0, 200, 0, 200], 1, 'It misses the classes a, c and e.'),
        ([100, 300, 100, 100, 100, 100], 1, 'It overproduces the class b.'),
        (
            [0, 0, 0, 0, 0, 900],
            1,
            'It misses the classes a, b, c, d and e, and overproduces the class f.',
        ),
        ([150] * 6, 0.5, 'It varies less than the real points.'),
    ],
)
def test_summary_reports_only_injected_fault(diagnose_points, class_sizes, std, expected):
    assert summarize_faults(diagnose_points(class_sizes, std), 'It', 'points') == expected


def test_outliers_are_flagged_and_ranked(scorer, diagnose_points):
    diagnosis = diagnose_points([150] * 6, 1.6)
    rows, real_rows = torch.tensor(diagnosis.outliers).T
    distances = torch.cdist(diagnosis.measurement.samples.features, scorer.features).min(1)
    assert diagnosis.is_unrealistic and torch.equal(rows, distances.values.topk(8).indices)
    assert torch.equal(real_rows, distances.indices[rows])


def test_groups_show_missing_classes_without_labels(scorer, diagnose_points):
    groups = diagnose_points([0, 200, 200, 0, 200, 200], has_class_ratios=False).groups
    missing = [group for group in groups if group.is_missing]
    assert {int(scorer.dataset.labels[row]) for x in missing for row in x.real_rows} == {0, 3}
    fractions = [group.real_fraction for group in missing]
    assert fractions == sorted(fractions, reverse=True)
    assert sum(fractions) == pytest.approx(1 / 3, abs=0.03)


def test_changes_name_regained_and_lost_classes(diagnose_points):
    diagnoses = map(diagnose_points, ([0, 0, 200, 200, 200, 200], [200, 0, 0, 0, 200, 200]))
    expected = 'Against the baseline, it regained the classes c and d, and lost the class a.'
    assert summarize_changes(*diagnoses, 'points') == expected
