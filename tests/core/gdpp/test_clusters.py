import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from torch import nn

from mmgdpp import GDPPRegularizer
from mmgdpp.core.gdpp.clusters import compute_memberships, decode_clusters, encode_clusters
from mmgdpp.errors import InputError

COLORS = torch.eye(3)[:, :, None, None] - 0.5


def build_regularizer(**options):
    return GDPPRegularizer(1, features=nn.AvgPool2d(4), input_size=8, **options)


def test_separated_groups_are_recovered():
    labels = torch.arange(200) % 5
    features = 5 * torch.randn(5, 20).double()[labels] + torch.randn(200, 20)
    assert adjusted_rand_score(labels, compute_memberships(features, 5).argmax(1)) == 1


@given(
    row_count=st.integers(16, 100),
    cluster_count=st.integers(1, 16),
    spread=st.sampled_from([0, 1e-3, 1e3]),
)
def test_clusters_are_equally_large(row_count, cluster_count, spread):
    features = 7 + spread * torch.randn(row_count, 12).double()
    features[: row_count // 4] += 3 * spread
    memberships = compute_memberships(features, cluster_count)
    assert memberships.sum(1).tolist() == pytest.approx([1] * row_count)
    expected = [row_count / cluster_count] * cluster_count
    assert memberships.sum(0).tolist() == pytest.approx(expected, rel=0.25)


def test_code_is_nearly_one_hot_and_keeps_other_columns():
    noise = torch.randn(4000, 10)
    encoded, clusters = encode_clusters(noise, 4), decode_clusters(noise, 4)
    assert torch.equal(encoded[:, 4:], noise[:, 4:])
    assert torch.equal(encoded[:, :4].argmax(1), clusters)
    assert float(encoded[:, :4].square().mean()) == pytest.approx(1, abs=0.1)
    assert clusters.bincount().tolist() == pytest.approx([1000] * 4, rel=0.1)


def test_each_label_learns_another_color_of_unlabeled_images():
    real = COLORS[torch.arange(96) % 3] + 0.05 * torch.randn(96, 3, 8, 8)
    regularizer = build_regularizer(num_clusters=3).fit(real.split(32))
    colors, labels = torch.zeros(3, 3, 1, 1, requires_grad=True), torch.arange(12) % 3
    optimizer = torch.optim.Adam([colors], 0.03, (0.5, 0.9))
    for _ in range(100):
        optimizer.zero_grad()
        regularizer(colors[labels] + 0.05 * torch.randn(12, 3, 8, 8), labels=labels).backward()
        optimizer.step()
    order = colors.flatten(1).argmax(1).argsort()
    torch.testing.assert_close(colors.detach()[order], COLORS, atol=0.15, rtol=0)


def test_missing_labels_and_classes_with_clusters_are_rejected():
    regularizer = build_regularizer(num_clusters=2).fit([images := torch.rand(4, 3, 8, 8) - 0.5])
    with pytest.raises(InputError, match='each call `labels`'):
        regularizer(images)
    with pytest.raises(InputError, match='Remove `num_classes`'):
        build_regularizer(num_clusters=2, num_classes=2)


def test_clusters_ignore_class_guidance():
    images, labels, losses = torch.rand(32, 3, 8, 8) * 2 - 1, torch.arange(16) % 2, []
    for guidance in (1, 3):
        torch.manual_seed(0)
        regularizer = build_regularizer(num_clusters=2, class_guidance=guidance).fit([images])
        losses.append(regularizer(images[:16], labels=labels))
    assert torch.equal(*losses)
