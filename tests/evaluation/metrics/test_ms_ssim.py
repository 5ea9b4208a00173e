import pytest
from mmagic.evaluation.metrics.ms_ssim import ms_ssim
from replay import ALL_DIGITS, FIVE_DIGITS, build_replay_model, evaluate_metric

from mmgdpp.models.sampling import Sampler

MS_SSIM = {'type': 'MS_SSIM', 'fake_nums': 256}


def test_ms_ssim_matches_mmagic():
    model = build_replay_model({**FIVE_DIGITS, 'size': 32})
    images = Sampler(model).draw_samples(256).float().permute(0, 2, 3, 1).numpy()
    actual = evaluate_metric(MS_SSIM, model, {**ALL_DIGITS, 'size': 32})['avg']
    assert actual == pytest.approx(ms_ssim(images[::2], images[1::2]))


def test_ms_ssim_of_one_image_is_one():
    assert evaluate_metric(MS_SSIM, build_replay_model(ALL_DIGITS, 1))['avg'] == pytest.approx(1)
