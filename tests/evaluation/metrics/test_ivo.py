import pytest
from mmagic.registry import MODELS
from replay import prepare_metric
from torch import nn

from mmgdpp.datasets.base import fetch_batch


@MODELS.register_module()
class ConstantImageGenerator(nn.Linear):
    """Generates only constant gray images, so its minimum error is an image's variance."""

    def __init__(self, noise_size=2):
        super().__init__(noise_size, 1)
        self.noise_size = noise_size

    def forward(self, noise):
        return super().forward(noise).tanh()[:, :, None, None].expand(-1, 1, 16, 16)


def test_ivo_matches_closed_form_optimum():
    cfg = {
        'type': 'DCGAN',
        'data_preprocessor': {'type': 'BatchPreprocessor'},
        'generator': {'type': 'ConstantImageGenerator'},
    }
    metric = prepare_metric({'type': 'IvO', 'real_nums': 40}, MODELS.build(cfg))
    images = fetch_batch(metric.dataset, metric.select_real_indices(40)).samples / 255
    expected = float(images.flatten(1).var(1, correction=0).mean())
    assert metric.evaluate()['ivo/mse'] == pytest.approx(expected, rel=1e-3)
