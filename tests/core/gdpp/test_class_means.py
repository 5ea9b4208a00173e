import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch import nn

from mmgdpp import GDPPRegularizer
from mmgdpp.core.gdpp.class_means import PRIOR_IMAGE_COUNT, RIDGE, ClassTarget, compare_class_means
from mmgdpp.core.gdpp.real_statistics import accumulate_statistics
from mmgdpp.errors import InputError

COLORS = torch.eye(3)[:, :, None, None] - 0.5


def build_target(rows, labels, class_count):
    statistics = accumulate_statistics(
        [([rows.unflatten(0, (len(labels), -1))], labels)], class_count
    )
    parts = [statistics[name][0] for name in ('class_sums', 'image_moments', 'class_sizes')]
    return ClassTarget(*parts, rows.device), statistics['real_moments'][0]


@given(class_sizes=st.lists(st.integers(0, 6), min_size=1, max_size=4), positions=st.integers(1, 3))
def test_centered_moment_matches_centered_rows(class_sizes, positions):
    class_sizes = torch.tensor([2, *class_sizes])
    labels = torch.repeat_interleave(class_sizes)
    rows = torch.randn(len(labels) * positions, 3) + labels.repeat_interleave(positions)[:, None]
    target, moment = build_target(rows, labels, len(class_sizes))
    centered = nn.functional.pad(target.center_rows(rows, labels), (0, 1), value=1).double()
    expected = centered.T @ centered / len(rows)
    torch.testing.assert_close(target.center_moment(moment), expected, atol=1e-4, rtol=0)


def test_errors_match_sklearn_lda_distances():
    labels = torch.repeat_interleave(torch.tensor([60, 30, 3]))
    rows = torch.randn(len(labels), 4) @ torch.randn(4, 4) + 3 * labels[:, None]
    lda = LinearDiscriminantAnalysis(store_covariance=True).fit(rows.double(), labels)
    pooled_mean, sizes = rows.mean(0).numpy(), np.bincount(labels)[:, None]
    means = (sizes * lda.means_ + PRIOR_IMAGE_COUNT * pooled_mean) / (sizes + PRIOR_IMAGE_COUNT)
    std = np.sqrt(lda.covariance_.diagonal())
    std = std + 0.1 * std.mean() + 1e-3 * np.abs(pooled_mean).mean()
    precision = np.linalg.inv(lda.covariance_ + RIDGE * np.diag(std**2))
    differences = rows.numpy() - means[labels]
    target, _ = build_target(rows, labels, 3)
    actual = target.compute_errors(target.center_rows(rows, labels), len(rows)).square().sum(1)
    assert actual.numpy() == pytest.approx((differences @ precision * differences).sum(1), rel=1e-3)


def test_first_batch_loss_and_gradient_match_class_means():
    errors, labels = torch.randn(12, 5, requires_grad=True), torch.arange(12) % 3
    actual = compare_class_means(errors, labels, torch.zeros(4, 6), 0.9, False)
    expected = errors.view(4, 3, 5).mean(0).square().sum(1).mean() / 4
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, errors) for x in (actual, expected)))


def test_absent_class_average_is_unchanged():
    average = torch.ones(3, 3)
    compare_class_means(torch.zeros(8, 2), torch.zeros(8, dtype=torch.long), average, 0.5, False)
    assert average.tolist() == [[0.5, 0.5, 8.5], [1, 1, 1], [1, 1, 1]]


def build_regularizer(**options):
    labels = torch.repeat_interleave(torch.tensor([100, 30, 20]))
    images = COLORS[labels] + 0.1 * torch.randn(len(labels), 3, 8, 8)
    regularizer = GDPPRegularizer(
        1, features=nn.AvgPool2d(4), input_size=8, num_classes=3, **options
    )
    return regularizer.fit(zip(images.split(50), labels.split(50), strict=True))


@pytest.mark.parametrize('guidance', [0, 1, 2])
def test_gdpp_only_training_learns_guided_class_means_and_resumes(guidance):
    regularizer = build_regularizer(class_guidance=guidance)
    colors = torch.zeros(3, 3, 1, 1, requires_grad=True)
    optimizer, labels = torch.optim.Adam([colors], 0.03, (0.0, 0.9)), torch.arange(12) % 3
    for _ in range(80):
        optimizer.zero_grad()
        regularizer(colors[labels] + 0.1 * torch.randn(12, 3, 8, 8), labels=labels).backward()
        optimizer.step()
    pooled_color = (100 * COLORS[0] + 30 * COLORS[1] + 20 * COLORS[2]) / 150
    shrinkage = torch.tensor([100 / 102, 30 / 32, 20 / 22])[:, None, None, None]
    expected = pooled_color + guidance * shrinkage * (COLORS - pooled_color)
    assert (colors - expected).abs().max() < 0.2
    resumed = build_regularizer(class_guidance=guidance)
    resumed.load_state_dict(regularizer.state_dict())
    losses = []
    for module in (regularizer, resumed):
        torch.manual_seed(0)
        losses.append(module(torch.randn(12, 3, 8, 8), labels=labels))
    assert torch.equal(*losses)


@pytest.mark.parametrize('labels', [None, torch.tensor([0, 3]), torch.zeros(2), torch.tensor([0])])
def test_invalid_labels_raise(labels):
    with pytest.raises(InputError, match='one integer label from 0 to 2 for each of the 2 images'):
        build_regularizer()(torch.zeros(2, 3, 8, 8), labels=labels)
