import pytest
from helpers import (
    assert_equal_results,
    build_config,
    train_model,
)


def test_shorter_max_iters_keeps_schedule(photos, tmp_path):
    train_model('dcgan', photos, tmp_path / 'uninterrupted')
    train_model('dcgan', photos, tmp_path / 'resumed', max_iters=9)
    train_model('dcgan', photos, tmp_path / 'resumed', resume=True)
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')


def test_longer_max_iters_stretches_schedule(photos, tmp_path):
    train_model('dcgan', photos, tmp_path)
    options = {'default_hooks.logger.interval': 1}
    hub = train_model('dcgan', photos, tmp_path, options, resume=True, max_iters=16).message_hub
    rates = hub.get_scalar('train/generator.lr').data[0]
    base = build_config('dcgan', photos).optim_wrapper.generator.optimizer.lr
    assert list(rates / base) == pytest.approx([4 / 8, 3 / 8, 2 / 8, 1 / 8])


WARM_UP_AND_DECAY = {
    'param_scheduler': [
        {'type': 'LinearLR', 'start_factor': 0.25, 'by_epoch': False, 'end': 4},
        {'type': 'FinalDecayLR', 'share': 1},
    ],
    'default_hooks.logger.interval': 1,
}


@pytest.mark.parametrize(('max_iters', 'end'), [(None, 12), (8, 12), (16, 16)])
def test_final_decay_multiplies_warm_up(max_iters, end, photos, tmp_path):
    runner = train_model('vae', photos, tmp_path, WARM_UP_AND_DECAY, max_iters=max_iters)
    factors = (
        runner.message_hub.get_scalar('train/lr').data[0] / runner.cfg.optim_wrapper.optimizer.lr
    )
    expected = [min(1, (step + 1) / 4) * (1 - step / end) for step in range(max_iters or end)]
    assert list(factors) == pytest.approx(expected)


def test_composed_schedule_resumes_bit_identically(photos, tmp_path):
    train_model('vae', photos, tmp_path / 'uninterrupted', WARM_UP_AND_DECAY)
    for max_iters in (2, 7, None):
        train_model(
            'vae', photos, tmp_path / 'resumed', WARM_UP_AND_DECAY, resume=True, max_iters=max_iters
        )
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')
