import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score

from mmgdpp.evaluation.functional import probe


def test_predictions_match_scikit_learn():
    labels = torch.arange(3000) % 3
    features = (torch.randn(3000, 6) + torch.randn(3, 6)[labels] / 2) @ torch.randn(6, 6) + 50
    reference = LinearDiscriminantAnalysis('lsqr', shrinkage=0.01).fit(features.double(), labels)
    predictions = probe.LinearProbe.fit(features, labels, 5).predict(features)
    assert (predictions.numpy() == reference.predict(features.double())).mean() > 0.995
    accuracy = probe.compute_recalls(predictions[:100], labels[:100], 5).nanmean()
    assert accuracy == pytest.approx(balanced_accuracy_score(labels[:100], predictions[:100]))


def test_rare_class_is_recognized_and_noise_is_not():
    labels = (torch.arange(1010) >= 1000).long()
    noise = torch.randn(1010, 64)
    recalls, noise_recalls = (
        probe.compute_recalls(probe.predict_held_out(features, labels, 2), labels, 2)
        for features in (noise + 0.75 * labels[:, None], noise)
    )
    assert recalls.min() >= 0.9 and noise_recalls.mean() < 0.6


@pytest.mark.parametrize(
    ('accuracy', 'class_sizes', 'expected'),
    [(0.61, [99] * 5, True), (0.59, [99] * 5, False), (1, [2, 2], False), (1, [4, 4], True)],
)
def test_trust_needs_accuracy_and_samples(accuracy, class_sizes, expected):
    assert probe.is_classifier_trusted(accuracy, torch.tensor(class_sizes)) == expected


@given(st.lists(st.integers(0, 50), min_size=2, max_size=8).filter(any))
def test_proportions_are_corrected_for_confusion(weights):
    expected = torch.tensor(weights).double() / sum(weights)
    errors = torch.randn(len(weights), len(weights), dtype=torch.float64).softmax(1)
    confusion = 0.7 * torch.eye(len(weights)) + 0.3 * errors
    actual = probe.estimate_class_proportions(confusion, 1000 * expected @ confusion)
    assert actual.tolist() == pytest.approx(expected.tolist(), abs=0.005)
