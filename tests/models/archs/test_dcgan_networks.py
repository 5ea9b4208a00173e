import pytest
import torch
from mmagic.registry import MODELS
from torch import nn


@pytest.mark.parametrize(
    'network',
    [
        {'type': 'DCGANGenerator', 'output_scale': 16, 'base_channels': 64},
        {'type': 'DCGANDiscriminator', 'input_scale': 16, 'output_scale': 4, 'out_channels': 1},
    ],
)
def test_initialization_matches_dcgan_paper(network):
    network = MODELS.build(network)
    network.init_weights()
    scales = torch.cat([m.weight for m in network.modules() if isinstance(m, nn.BatchNorm2d)])
    assert (scales.mean().item(), scales.std().item()) == pytest.approx((1, 0.02), abs=0.006)
    assert network.output_layer.conv.weight.std().item() == pytest.approx(0.02, abs=0.002)
