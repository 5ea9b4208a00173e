import pytest
import torch
from helpers import build_config, build_mmengine_runner
from mmagic.models.editors.pggan import ProgressiveGrowingGAN


def test_growing_ldgan_trains_in_mmengine_runner_and_samples_like_pggan(photos, tmp_path):
    cfg = build_config('ldgan-pggan', photos, {'train_cfg.max_iters': 4})
    model = build_mmengine_runner(cfg, tmp_path).train().eval()
    assert model._curr_scale_int == 8
    assert model._curr_transition_weight.item() == pytest.approx(9 / 32, abs=1e-4)

    noise = torch.randn(2, model.noise_size)
    overrides = {'curr_scale': 16, 'transition_weight': 0.5, 'sample_model': 'orig'}
    for inputs, scale in ((noise, 8), ({'noise': noise, **overrides}, 16)):
        actual = model(inputs)[1].fake_img
        expected = ProgressiveGrowingGAN.forward(model, inputs)[1].fake_img
        assert actual.shape == (3, scale, scale)
        torch.testing.assert_close(actual, expected)
