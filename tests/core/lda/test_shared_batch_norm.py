import pytest
import torch
from torch import nn

from mmgdpp.core.lda.shared_batch_norm import (
    find_batch_norm_layers,
    share_batch_statistics,
    use_subset_statistics,
)


@pytest.mark.parametrize(
    ('layer_class', 'shape'), [(nn.BatchNorm1d, (8, 3)), (nn.BatchNorm2d, (8, 3, 2, 2))]
)
@pytest.mark.parametrize('affine', [True, False])
def test_later_batches_use_statistics_of_the_first(layer_class, shape, affine):
    layer = layer_class(3, affine=affine)
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    real = (2 * torch.randn(shape) + 5).requires_grad_()
    expected, weights = layer(real)[:2], torch.randn(2, *shape[1:])
    with share_batch_statistics(find_batch_norm_layers(nn.Sequential(layer, nn.ReLU()))):
        first, second = layer(real), layer(real[:2])
    for actual in (first[:2], second):
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(x, real, weights, retain_graph=True) for x in (actual, expected))
        )
    assert not torch.allclose(layer(real[:2]), expected, atol=0.01)


@pytest.mark.parametrize(
    ('layer', 'shape'), [(nn.BatchNorm1d(3), (8, 3)), (nn.BatchNorm2d(3), (8, 3, 2, 2))]
)
@pytest.mark.parametrize('selected_count', [0, 5])
def test_subset_is_normalized_as_a_batch_of_its_own(layer, shape, selected_count):
    inputs, count = (2 * torch.randn(shape) + 5).requires_grad_(), selected_count or 8
    with use_subset_statistics([layer], torch.arange(8) < selected_count):
        actual = layer(inputs)[:count]
    expected, weights = layer(inputs[:count]), torch.randn_like(actual)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, inputs, weights) for x in (actual, expected))
    )
