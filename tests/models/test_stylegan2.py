import pytest
import torch
from mmagic.registry import MODELS


@pytest.mark.parametrize(
    ('network', 'options'),
    [('Generator', {'out_size': 256, 'style_channels': 8}), ('Discriminator', {'in_size': 256})],
)
def test_width_128_has_upstream_parameters(network, options):
    def get_shapes(**cfg):
        with torch.device('meta'):
            return {key: value.shape for key, value in MODELS.build(cfg).state_dict().items()}

    expected = get_shapes(type=f'StyleGAN2{network}', **options)
    assert get_shapes(type=f'ScalableStyleGAN2{network}', width=128, **options) == expected
