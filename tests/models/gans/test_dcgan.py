import pytest
import torch
from helpers import train_model
from mmagic.models.editors import dcgan
from torch import nn


@pytest.mark.parametrize(
    ('options', 'expected_pass_count'),
    [
        ({}, 4),
        ({'reuse_fakes': False}, 8),
        ({'model.generator_steps': 2}, 8),
        ({'model.discriminator_steps': 2}, 6),
    ],
)
def test_generator_forward_pass_count(options, expected_pass_count, photos, tmp_path):
    generator = train_model('dcgan', photos, tmp_path, options, max_iters=4).model.generator
    norm = next(m for m in generator.modules() if isinstance(m, nn.BatchNorm2d))
    assert norm.num_batches_tracked == expected_pass_count


def test_reuse_fakes_matches_upstream_updates_for_fixed_noise(photos, tmp_path, monkeypatch):
    noise = torch.randn(8, 8)
    monkeypatch.setattr(
        dcgan.DCGAN, 'noise_fn', lambda self, given=None, num_batches=1: noise[:num_batches]
    )
    actual, expected = (
        train_model(
            'dcgan', photos, tmp_path / str(reuse), {'reuse_fakes': reuse}, max_iters=3
        ).model
        for reuse in (True, False)
    )
    torch.testing.assert_close(dict(actual.named_parameters()), dict(expected.named_parameters()))
