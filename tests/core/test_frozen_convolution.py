import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mmgdpp.core.frozen_convolution import accelerate_convolutions

# Input channels, output channels, kernel size, stride and padding.
WIDE, STEM, STRIDED = (128, 96, 3, 1, 1), (3, 8, 7, 2, 3), (128, 8, 3, 2, 1)
SIDES = st.integers(1, 12)


def build_pair(geometry, bias=True):
    reference = nn.Conv2d(*geometry, bias=bias).requires_grad_(False)
    accelerate_convolutions(accelerated := copy.deepcopy(reference))
    return reference, accelerated


@settings(max_examples=25)
@given(st.sampled_from([WIDE, STEM, STRIDED]), SIDES, SIDES, st.booleans())
def test_output_and_two_derivatives_match_torch(geometry, height, width, bias):
    maps = torch.randn(2, geometry[0], height, width, requires_grad=True)
    results = []
    for conv in build_pair(geometry, bias):
        output = conv(maps).relu_().add(conv(maps).sin())
        [gradient] = torch.autograd.grad(output.square().sum(), maps, create_graph=True)
        results.append((output, gradient, torch.autograd.grad(gradient.square().sum(), maps)))
    torch.testing.assert_close(*results, atol=2e-3, rtol=1e-3)


def test_winograd_halves_flop_count():
    counts = []
    for conv in build_pair(WIDE):
        conv(maps := torch.randn(2, 128, 8, 8))
        with FlopCounterMode(display=False) as counter:
            conv(maps)
        counts.append(counter.get_total_flops())
    assert counts[1] < counts[0] / 2


@pytest.mark.parametrize('geometry', [WIDE, STEM])
def test_autocast_uses_original_convolution(geometry):
    reference, accelerated = build_pair(geometry)
    maps = torch.randn(2, geometry[0], 8, 8)
    with torch.autocast('cpu'):
        assert torch.equal(accelerated(maps), reference(maps))


def test_repr_and_state_are_unchanged():
    reference, accelerated = build_pair(WIDE)
    accelerated(torch.randn(1, 128, 4, 4))
    assert repr(accelerated) == repr(reference)
    torch.testing.assert_close(accelerated.state_dict(), reference.state_dict())
