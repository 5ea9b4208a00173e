import io
import json
import sys

import pytest
from helpers import (
    run_subprocess,
    train_model,
)

LOCAL_BACKEND = {'_delete_': True, 'type': 'Visualizer', 'vis_backends': [{'type': 'VisBackend'}]}


def read_logged_values(work_dir, key):
    lines = next(work_dir.glob('*/vis_data/scalars.json')).read_text().splitlines()
    return [json.loads(line)[key] for line in lines]


def test_reduce_lr_hook_reads_every_step_loss(photos, tmp_path):
    options = {
        'param_scheduler': {
            '_delete_': True,
            'type': 'ReduceLR',
            'mode': 'max',
            'patience': 0,
            'by_epoch': False,
        },
        'default_hooks.param_scheduler': {'type': 'ReduceLRSchedulerHook', 'by_epoch': False},
        'default_hooks.logger.interval': 6,
        'visualizer': LOCAL_BACKEND,
    }
    runner = train_model('vae', photos, tmp_path, options)
    losses = runner.message_hub.get_scalar('train/loss').data[0]
    assert read_logged_values(tmp_path, 'loss') == pytest.approx(losses.reshape(2, 6).mean(1))
    assert runner.optim_wrapper.get_lr()['lr'][0] < 0.2 * runner.cfg.optim_wrapper.optimizer.lr


def test_gradient_norm_is_logged(photos, tmp_path):
    options = {
        'optim_wrapper.clip_grad': {'max_norm': 1},
        'default_hooks.logger.interval': 4,
        'visualizer': LOCAL_BACKEND,
    }
    hub = train_model('vae', photos, tmp_path, options).message_hub
    norms = hub.get_scalar('train/grad_norm').data[0]
    assert read_logged_values(tmp_path, 'grad_norm') == pytest.approx(norms.reshape(3, 4).mean(1))


@pytest.mark.parametrize('is_terminal', [True, False])
def test_summary_is_logged_and_progress_bar_needs_terminal(
    is_terminal, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, 'stdout', output := io.StringIO())
    output.isatty = lambda: is_terminal
    options = {'log_level': 'INFO', 'model.data_preprocessor.flip': True}
    train_model('dcgan', photos, tmp_path, options)
    for text in ('48 samples in 3 classes', 'Horizontal flips: on', str(tmp_path), 'Step 12/12'):
        assert text in output.getvalue()
    assert ('step/s' in output.getvalue()) == ('\r' in output.getvalue()) == is_terminal


TRACKING_PROGRAM = """
import sys, helpers, mlflow
photos, work_dir = sys.argv[1:]
backends = [
    {'type': 'MLflowVisBackend'},
    {'type': 'WandbVisBackend', 'init_kwargs': {'mode': 'offline'}},
]
options = {
    'visualizer': {'_delete_': True, 'type': 'Visualizer', 'vis_backends': backends},
    'default_hooks.snapshot': {'_delete_': True, 'type': 'SnapshotHook', 'num_samples': 20},
}
cfg = helpers.build_config('dcgan', photos, options)
helpers.plugin.train(helpers.add_validation(cfg, {'type': 'MS_SSIM', 'fake_nums': 4}), work_dir)
print(*mlflow.last_active_run().data.metrics)
"""


def test_mlflow_and_wandb_backends_record_offline(photos, tmp_path):
    output = run_subprocess(
        *(sys.executable, '-c', TRACKING_PROGRAM, photos, tmp_path / 'run'),
        cwd=tmp_path,
        HOME=str(tmp_path),
        MLFLOW_ALLOW_FILE_STORE='true',
        MLFLOW_DISABLE_TELEMETRY='true',
        WANDB_ERROR_REPORTING='false',
        WANDB_MODE='offline',
    )
    assert {'loss_gdpp', 'ms-ssim/avg'} <= set(output.split())
    assert list(tmp_path.glob('run/*/vis_data/**/artifacts/samples/iter_12.png'))
    assert b'loss_gdpp' in next(tmp_path.rglob('run-*.wandb')).read_bytes()
    assert list(tmp_path.glob('run/*/vis_data/wandb/*/files/media/images/*'))
