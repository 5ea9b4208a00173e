import pytest
from mmagic.registry import MODELS
from torch import nn


def test_moving_average_matches_recurrence():
    network = nn.BatchNorm1d(1)
    average, expected = (
        MODELS.build({'type': 'AveragedGenerator', 'model': network, 'momentum': 0.3}),
        0,
    )
    for step in range(40):
        network.weight.data.fill_(step)
        network.running_mean.fill_(step)
        average.update_parameters(network)
        expected += max(0.3, 10 / (10 + step)) * (step - expected)
    assert (
        average.module.weight.item()
        == average.module.running_mean.item()
        == pytest.approx(expected)
    )
    assert average.steps == 40
