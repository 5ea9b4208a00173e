import pytest
import torch
from mmagic.registry import MODELS

import mmgdpp.plugin  # noqa: F401
from mmgdpp import gdpp_loss


def test_registered_loss_applies_weight():
    fake, real = torch.randn(2, 8, 5)
    loss = MODELS.build({'type': 'GDPPLoss', 'loss_weight': 3, 'form': 'dual'})
    assert loss(fake, real) == pytest.approx(3 * float(gdpp_loss(fake, real, 'dual')))
