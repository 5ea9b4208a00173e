"""``max_seconds`` through the real runner, on a simulated clock."""

import frozen_features
import pytest
from helpers import assert_equal_results, build_config, read_files, train_until_signal
from simulated_time import advance_time_per_step

from mmgdpp import plugin
from mmgdpp.engine.gdpp.pretrained_term import PretrainedTerm
from mmgdpp.engine.hooks import SnapshotHook
from mmgdpp.errors import InputError
from mmgdpp.report.runs import read_run
from mmgdpp.utils.checkpoint import read_checkpoint
from mmgdpp.utils.training_time import TrainingTime

OPTIONS = {
    'train_cfg': {'max_seconds': 16, 'max_iters': 64},
    'default_hooks.logger.interval': 1,
    'default_hooks.gdpp': None,
}


@pytest.fixture
def cfg(photos):
    return build_config('vae', photos, OPTIONS)


def get_rate_factors(runner):
    rates = runner.message_hub.get_scalar('train/lr').data[0]
    return list(rates / runner.cfg.optim_wrapper.optimizer.lr)


@pytest.mark.parametrize('step_seconds, step_count', [(1, 16), (2, 8)])
def test_schedule_completes_within_max_seconds(step_seconds, step_count, cfg, tmp_path):
    with advance_time_per_step(step_seconds):
        runner = plugin.train(cfg, tmp_path)
    expected = [min(1, 2 * (1 - step / step_count)) for step in range(step_count)]
    assert get_rate_factors(runner) == pytest.approx(expected)
    assert runner.param_schedulers[0].last_step == 63
    run = read_run(tmp_path, '')
    assert (run.status, run.max_iters, run.train_seconds) == ('finished', step_count, 16)


def test_run_exceeds_configured_steps_also_with_accumulation(cfg, tmp_path):
    cfg.merge_from_dict({'train_cfg.max_iters': 4, 'optim_wrapper.accumulative_counts': 2})
    with advance_time_per_step(1):
        plugin.train(cfg, tmp_path, max_seconds=12)
    assert read_checkpoint(tmp_path / 'final.pth')['optimizer']['state'][0]['step'] == 6


def test_startup_validation_snapshots_and_checkpoints_take_no_time(cfg, tmp_path, monkeypatch):
    cfg.default_hooks.snapshot = {'type': 'SnapshotHook'}
    with advance_time_per_step(1, first_step_seconds=500) as clock:
        for name in (
            'mmgdpp.engine.loops.ResumableLoop._validate_if_due',
            'mmgdpp.engine.hooks.AtomicCheckpointHook.after_train_step',
        ):
            monkeypatch.setattr(name, lambda *args: clock.advance(100))
        monkeypatch.setattr(SnapshotHook, 'after_train_iter', lambda *a, **k: clock.advance(100))
        plugin.train(cfg, tmp_path)
    assert TrainingTime.read(tmp_path) == TrainingTime(16, 16, True)


def test_resume_uses_remaining_time_and_larger_limit_stretches_schedule(cfg, tmp_path):
    resumed = tmp_path / 'resumed'
    with advance_time_per_step(1):
        plugin.train(cfg, tmp_path / 'direct')
        train_until_signal(cfg, resumed, step=5)
        assert read_run(resumed, '').status == 'unfinished'
        plugin.train(cfg, resumed, resume=True)
        assert_equal_results(tmp_path / 'direct', resumed)

        files = {path: data for path, data in read_files(resumed).items() if path.parent == resumed}
        assert plugin.train(cfg, resumed, resume=True).iter == 16
        assert all(path.read_bytes() == data for path, data in files.items())

        runner = plugin.train(cfg, resumed, resume=True, max_seconds=32)
    assert get_rate_factors(runner)[2:] == pytest.approx([n / 16 for n in range(14, 0, -1)])


def test_training_time_is_summed_over_launches_without_max_seconds(photos, tmp_path):
    with advance_time_per_step(2):
        for max_iters in (3, 5):
            plugin.train(build_config('vae', photos), tmp_path, resume=True, max_iters=max_iters)
    assert TrainingTime.read(tmp_path) == TrainingTime(5, 10, True)


def test_invalid_max_seconds_is_rejected(cfg, tmp_path):
    cfg.train_cfg.max_seconds = 0
    with pytest.raises(InputError, match=r'train_cfg\.max_seconds must be a finite number > 0'):
        plugin.train(cfg, tmp_path)


def test_real_kernel_of_a_new_scale_is_not_training_time(photos, tmp_path, monkeypatch):
    cfg, fit_kernel = frozen_features.build_config('pggan', photos), PretrainedTerm._fit_kernel
    with advance_time_per_step(1) as clock:
        monkeypatch.setattr(
            PretrainedTerm, '_fit_kernel', lambda *args: (clock.advance(100), fit_kernel(*args))
        )
        cfg.model.nkimgs_per_scale = {'4': 0.095, '8': 1, '16': 1}  # After the warm-up, at step 13.
        runner = plugin.train(cfg, tmp_path, max_seconds=16)
    assert clock.seconds == 216 and runner.iter == 16
