import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mmgdpp import GDPPRegularizer
from mmgdpp.core.gdpp.stages import extract_pixel_stages


def test_rows_match_unfold():
    images = torch.rand(2, 3, 32, 32)
    colors = F.interpolate(images, 8, mode='area')
    patches = [F.unfold(images, 5, stride=3), F.unfold(colors, 4, stride=2)]
    expected = [columns.mT.flatten(0, 1) for columns in patches]
    torch.testing.assert_close(extract_pixel_stages(images), expected)


@given(height=st.integers(1, 300), width=st.integers(1, 300), channels=st.sampled_from([1, 3]))
def test_row_count_is_bounded_for_any_shape(height, width, channels):
    stages = extract_pixel_stages(torch.zeros(1, channels, height, width))
    assert all(0 < len(rows) <= 16**2 for rows in stages)


def test_loss_detects_checkerboard_only_with_pixel_stages():
    real, fresh = 0.2 * torch.randn(2, 64, 3, 16, 16)
    checkerboard = 0.2 * (-1) ** (torch.arange(16)[:, None] + torch.arange(16))

    def compute_loss_increase(**options):
        options |= {'features': nn.AvgPool2d(4), 'input_size': 16, 'min_crop': 1, 'max_samples': 64}
        checkerboard_loss, fresh_loss = (
            GDPPRegularizer(1, **options).fit([real])(images)
            for images in (fresh + checkerboard, fresh)
        )
        return float(checkerboard_loss - fresh_loss)

    # The variance along one direction of the 75-D patches increases from 1 to 1 + 75.
    expected = math.log((1 + 76) / 2) - math.log(76) / 2
    assert compute_loss_increase() == pytest.approx(expected, abs=0.1)
    assert compute_loss_increase(pixel_stages=False) == pytest.approx(0, abs=1e-4)
