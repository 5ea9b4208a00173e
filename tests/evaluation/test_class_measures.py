import pytest
import torch

from mmgdpp.evaluation import class_measures
from mmgdpp.evaluation.class_measures import ClassReference, match_labels


def draw_features(labels, separation=3):
    return torch.randn(len(labels), 8) + separation * torch.eye(8)[labels]


def build_reference(class_sizes, **options):
    sizes = torch.tensor(class_sizes)
    labels = torch.arange(len(sizes)).repeat_interleave(sizes)
    return ClassReference(draw_features(labels, **options), labels, 'abcd', sizes / sizes.sum())


@pytest.fixture
def messages(monkeypatch):
    messages = []
    monkeypatch.setattr(class_measures, 'log_message', lambda text, _: messages.append(text))
    return messages


def test_ratios_reveal_missing_rare_class():
    reference = build_reference([2000, 2000, 900, 100])
    labels = torch.arange(3).repeat_interleave(torch.tensor([1000, 2000, 2000]))
    predictions = reference.probe.predict(draw_features(labels))
    assert (predictions == 3).sum() > 50  # Uncorrected, its ratio would exceed 0.5.
    ratios = reference.compute_ratios(predictions)
    assert [ratios[i] for i in range(3)] == pytest.approx([0.5, 1, 2.22], rel=0.06)
    assert ratios[3] < 0.35


def test_accuracies_and_distances_locate_wrong_class(messages):
    reference, labels = build_reference([300, 300, 300, 200], separation=6), torch.arange(400) % 4
    fake = draw_features(labels.where(labels < 3, 0), 6)
    values = reference.compute_accuracies(fake, labels, reference.probe.predict(fake))
    values |= reference.compute_distances(fake, labels, ['fid', 'coverage'], 5)
    expected = {'label_accuracy': 0.75, 'label_accuracy/a': 1, 'label_accuracy/d': 0}
    expected |= {'label_accuracy_real': 1, 'synthetic_train_accuracy_real': 1}
    expected |= {'coverage/a': 0.97, 'coverage/d': 0, 'coverage_real/d': 0.97}
    assert {key: values[key] for key in expected} == pytest.approx(expected, abs=0.06)
    assert values['fid/d'] == pytest.approx(72, rel=0.15) and values['fid_real/d'] < 3
    assert values['synthetic_train_accuracy'] < 0.9 and not messages


def test_small_class_has_no_coverage():
    reference, labels = build_reference([40, 12]), torch.arange(40) % 2
    values = reference.compute_distances(draw_features(labels), labels, ['fid', 'coverage'], 5)
    assert values.keys() >= {'coverage/a', 'fid/b'} and 'coverage/b' not in values


def test_ignored_labels_and_weak_probe_are_logged(messages):
    reference, labels = build_reference([100] * 4), torch.arange(400) % 4
    fake = draw_features(torch.randint(4, (400,)))
    reference.compute_accuracies(fake, labels, reference.probe.predict(fake))
    assert reference.is_trusted and 'ignore their labels' in messages.pop()
    assert not build_reference([100] * 4, separation=1).is_trusted
    assert 'too low' in messages.pop()


def test_labels_match_by_name_or_directory_name(messages):
    labels = match_labels(torch.tensor([0, 1, 2]), ['a_b', 'owl', 'cat'], ['cat', 'a/b'])
    assert labels.tolist() == [1, -1, 0] and '(owl)' in messages.pop()


def test_absent_classes_do_not_lower_chance(messages):
    labels = torch.arange(2000) % 2
    features = draw_features(labels, separation=0.7)
    reference = ClassReference(features, labels, list(map(str, range(100))), torch.zeros(100))
    assert 0.6 < reference.accuracy < 0.75 and not reference.is_trusted
