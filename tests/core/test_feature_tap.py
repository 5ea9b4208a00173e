import torch
from torch import nn

from mmgdpp import FeatureTap


def test_tap_records_layer_input_only_inside_context():
    network, x = (
        nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True), nn.Linear(4, 1)),
        torch.randn(5, 3),
    )
    with FeatureTap(network, '2') as last, FeatureTap(network, '1') as before_relu:
        network(x)
    network(torch.zeros(5, 3))
    assert torch.equal(last.features, network[0](x).relu()) and last.features.requires_grad
    assert torch.equal(before_relu.features, network[0](x))
