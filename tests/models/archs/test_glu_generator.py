import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.errors import InputError
from mmgdpp.models.archs.glu_generator import GLUGenerator, UpsamplingConv2d


@given(height=st.integers(1, 6), width=st.integers(1, 6), channels=st.integers(1, 4))
def test_upsampling_conv_matches_interpolation_and_convolution(height, width, channels):
    layer, maps = UpsamplingConv2d(channels, 3), torch.randn(2, channels, height, width)
    weight = layer.weight.transpose(0, 1).flip(2, 3)
    expected = F.conv2d(F.interpolate(maps, scale_factor=2), weight, padding=1)
    torch.testing.assert_close(layer(maps), expected)


@given(height=st.integers(8, 70), width=st.integers(8, 70))
def test_any_rectangle_is_generated(height, width):
    generator = GLUGenerator((height, width), noise_size=3, width=1, out_channels=1)
    assert generator(torch.randn(2, 3)).shape == (2, 1, height, width)


@pytest.mark.parametrize('size', [4, 2048, (16, 16, 16), (16, 16.5)])
def test_invalid_size_raises(size):
    with pytest.raises(InputError, match='size'):
        GLUGenerator(size)
