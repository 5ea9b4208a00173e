import pytest
from torch import nn

from mmgdpp import FeatureTap
from mmgdpp.errors import InputError


@pytest.mark.parametrize('layer', [None, 'head'])
def test_unknown_network_or_layer_lists_candidates(layer):
    with pytest.raises(InputError, match=r'layer=.*0, 1$'):
        FeatureTap(nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)), layer)
