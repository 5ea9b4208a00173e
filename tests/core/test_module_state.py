import torch
from torch import nn

from mmgdpp.core.module_state import preserve_buffers


def test_preserve_buffers_restores_batch_norm_and_spectral_norm():
    network = nn.Sequential(nn.utils.spectral_norm(nn.Linear(3, 4)), nn.BatchNorm1d(4))
    before = [buffer.clone() for buffer in network.buffers()]
    with preserve_buffers(network):
        output = network(torch.randn(5, 3))
        assert not any(map(torch.equal, before, network.buffers()))
    output.sum().backward()
    assert all(map(torch.equal, before, network.buffers()))
