from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import train_model
from replay import (
    ALL_DIGITS,
    build_conditional_digit_model,
    build_digit_models,
    build_replay_model,
    evaluate_metric,
)

from mmgdpp.datasets import Digits
from mmgdpp.evaluation.metrics import ClassModes


def test_real_stacked_mnist_has_every_mode(published):
    dataset = {'type': 'StackedMNIST', 'data_root': str(published), 'size': 16, 'length': 300_000}
    values = evaluate_metric({'type': 'ClassModes'}, build_replay_model(dataset), dataset)
    assert values['modes'] == 1000 and values['classifier_accuracy'] > 0.97
    assert values['kl'] == pytest.approx(0.019, abs=0.005)  # The finite dataset adds 0.002.


def test_kl_under_mode_dropping():
    cfg = {'type': 'ClassModes', 'fake_nums': 3000}
    half, single = (evaluate_metric(cfg, model) for model in build_digit_models()[1:])
    assert half['kl'] == pytest.approx(np.log(2), abs=0.03)
    assert (single['modes'], single['kl']) == (1, pytest.approx(np.log(1797 / 178), abs=1e-4))


def test_label_accuracy_of_replayed_and_untrained_models(photos, tmp_path):
    dataset = {'type': 'ImageFolder', 'data_root': str(photos), 'size': 16}
    untrained = train_model('ldgan-cond', photos, tmp_path, max_iters=2).model
    cfg = {'type': 'ClassModes', 'fake_nums': 300}
    assert evaluate_metric(cfg, untrained, dataset)['label_accuracy'] < 0.6
    perfect = build_conditional_digit_model(replay=True)
    assert evaluate_metric({**cfg, 'fake_nums': 500}, perfect)['label_accuracy'] > 0.97


def test_weak_classifier_gives_no_figure():
    dataset = Digits(16)
    dataset.images, dataset.labels = dataset.images[:40], torch.arange(40) % 3
    metric = ClassModes(fake_nums=16)
    metric.prepare(build_replay_model(ALL_DIGITS), SimpleNamespace(dataset=dataset))
    assert list(metric.evaluate()) == ['classes/classifier_accuracy']
