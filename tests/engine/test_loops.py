import os
import shutil
import signal
import sys

import pytest
from helpers import (
    MODEL_KINDS,
    ROOT,
    add_validation,
    assert_equal_results,
    build_config,
    load_final_checkpoint,
    run_subprocess,
    train_model,
    train_until_signal,
)
from mmagic.registry import HOOKS, METRICS
from mmengine.hooks import Hook
from sample_data import make_image

from mmgdpp import plugin
from mmgdpp.datasets.image_folder import ImageFolder
from mmgdpp.errors import InputError
from mmgdpp.evaluation.metrics import MultiScaleStructureSimilarity
from mmgdpp.utils.checkpoint import read_checkpoint

SHORT_RUN = {'train_cfg.max_iters': 5}


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_resume_is_bit_identical_after_two_interrupts_and_move(kind, photos, tmp_path):
    """Steps 5 and 9 are in PGGAN's fades, and inside a round of several updates."""
    cfg = build_config(kind, photos)
    plugin.train(cfg, tmp_path / 'uninterrupted')
    train_until_signal(cfg, tmp_path / 'first', 5, signal.SIGTERM)
    train_until_signal(cfg, tmp_path / 'first', 9, signal.SIGINT)
    assert {p.name for p in (tmp_path / 'first').glob('*.pth')} == {'iter_5.pth', 'iter_9.pth'}
    shutil.move(tmp_path / 'first', tmp_path / 'moved')
    plugin.train(cfg, tmp_path / 'moved', resume=True)
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'moved')


ACCUMULATE = {
    f'optim_wrapper.{network}.accumulative_counts': 3 for network in ('generator', 'discriminator')
}


@pytest.mark.parametrize(
    ('kind', 'options', 'saved_step'),
    [
        ('dcgan', ACCUMULATE, 6),
        ('ldgan', ACCUMULATE, 6),
        ('vae', {'optim_wrapper.accumulative_counts': 3}, 6),
        ('wgangp', {'amp': 'fp16'}, 4),
        ('dcgan', {'train_dataloader.num_workers': 2}, 4),
        ('dcgan', {'randomness.seed': None}, 4),
    ],
)
def test_resume_is_deterministic_with_accumulation_amp_and_workers(
    kind, options, saved_step, photos, tmp_path
):
    cfg = build_config(kind, photos, options)
    train_until_signal(cfg, tmp_path / 'resumed', 4)
    seed = read_checkpoint(tmp_path / 'resumed' / f'iter_{saved_step}.pth')['meta']['seed']
    plugin.train(cfg, tmp_path / 'resumed', resume=True)
    cfg.train_dataloader.num_workers = 0
    plugin.train(cfg, tmp_path / 'uninterrupted', seed=seed)
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')


def build_mmagic_pggan_config(photos):
    """Use MMagic's dataset, random flips and batch schedule."""
    name = 'mmgdpp::gdpp/mmagic/pggan-gdpp_8xb4-12Mimgs_celeba-cropped-128x128.py'
    networks = {'base_channels': 64, 'max_channels': 8}
    options = {
        'model': {
            'generator': networks,
            'discriminator': networks,
            'nkimgs_per_scale': {'_delete_': True, '4': 0.031, '8': 0.032, '16': 1},
            'transition_kimgs': 0.032,
        },
        'train_dataloader.dataset.gpu_samples_per_scale': {'4': 16, '8': 8, '16': 4},
        'train_dataloader.num_workers': 0,
        'train_cfg.max_iters': 8,
        'default_hooks.snapshot': None,
        'log_level': 'ERROR',
    }
    return plugin.load_config(name, options, str(photos))


def test_resume_with_mmagic_pggan_dataset(photos, tmp_path):
    plugin.train(build_mmagic_pggan_config(photos), tmp_path / 'uninterrupted')
    train_until_signal(build_mmagic_pggan_config(photos), tmp_path / 'resumed', 4)
    # The dumped config, whose scales are sorted as text, is enough to resume.
    dumped = plugin.load_config(next((tmp_path / 'resumed').glob('*.py')), {'custom_hooks': []})
    plugin.train(dumped, tmp_path / 'resumed', resume=True)
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')
    # MMagic's batch size lags one step behind the scale.
    assert (
        load_final_checkpoint(tmp_path / 'uninterrupted')['meta']['samples_seen']
        == 2 * 16 + 4 * 8 + 2 * 4
    )


def test_resume_does_not_replay_batches(photos, tmp_path, monkeypatch):
    train_model('dcgan', photos, tmp_path, max_iters=10)
    sizes, read = [], ImageFolder.read
    monkeypatch.setattr(ImageFolder, 'read', lambda self, i: sizes.append(len(i)) or read(self, i))
    train_model('dcgan', photos, tmp_path, resume=True)
    assert sizes.count(8) == 2


@pytest.mark.parametrize('kind', ['dcgan', 'pggan', 'vae', 'ldgan-cond'])
def test_validation_and_snapshots_do_not_affect_training(kind, photos, tmp_path):
    train_model(kind, photos, tmp_path / 'unvalidated')
    visualization_hook = {
        'type': 'VisualizationHook',
        'interval': 5,
        'vis_kwargs_list': {'type': 'GAN'},
    }
    options = {
        'default_hooks.snapshot': {'_delete_': True, 'type': 'SnapshotHook', 'interval': 3},
        'visualizer': {'_delete_': True, 'type': 'Visualizer'},
        'custom_hooks': [visualization_hook],
    }
    metric = {
        'type': 'FeatureMetrics',
        'fake_nums': 16,
        'sample_model': 'orig',
        'measures': ['vendi'],
    }
    plugin.train(
        add_validation(build_config(kind, photos, options), metric), tmp_path / 'validated'
    )
    assert len(list((tmp_path / 'validated' / 'samples').glob('*.json'))) == 4
    assert_equal_results(tmp_path / 'unvalidated', tmp_path / 'validated')


def test_corrupt_image_saves_checkpoint_before_raising(photos, tmp_path, monkeypatch):
    monkeypatch.setattr('mmgdpp.datasets.image_folder._CHECKED_FILES', 1)
    data = shutil.copytree(photos, tmp_path / 'data')
    train_model('dcgan', data, tmp_path / 'uninterrupted')
    (data / 'owls' / '07.png').write_bytes(b'')
    with pytest.raises(InputError, match=r'^Cannot read the image .*07\.png.*`resume`'):
        train_model('dcgan', data, tmp_path / 'resumed', {'train_dataloader.num_workers': 1})
    assert list((tmp_path / 'resumed').glob('iter_*.pth'))
    shutil.copy(photos / 'owls' / '07.png', data / 'owls')
    train_model('dcgan', data, tmp_path / 'resumed', resume=True)
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')


def test_dataset_smaller_than_batch_is_rejected(tmp_path):
    (tmp_path / 'data').mkdir()
    for index in range(5):
        make_image(index).save(tmp_path / f'data/{index}.png')
    with pytest.raises(InputError, match=r'has 5 images, fewer than one batch of 8.*batch_size'):
        train_model('pggan', tmp_path / 'data', tmp_path / 'run')


def test_resume_is_bit_identical_after_twenty_sigkills(tmp_path):
    output = run_subprocess(sys.executable, ROOT / 'tests/scripts/kill_and_resume.py', tmp_path)
    assert 'identical after 20 kills' in output


@METRICS.register_module()
class SignalingMetric(MultiScaleStructureSimilarity):
    """Send SIGTERM during validation, and raise where a launcher would then send SIGKILL."""

    def evaluate(self, size=None):
        os.kill(os.getpid(), signal.SIGTERM)
        raise TimeoutError


def test_signal_during_validation_saves_before_validation_ends(photos, tmp_path):
    train_model('dcgan', photos, tmp_path / 'uninterrupted')
    cfg = add_validation(build_config('dcgan', photos), {'type': 'SignalingMetric', 'fake_nums': 4})
    with pytest.raises(TimeoutError):
        plugin.train(cfg, tmp_path / 'resumed')
    assert (tmp_path / 'resumed/iter_4.pth').exists()
    train_model('dcgan', photos, tmp_path / 'resumed', resume=True)
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')


@HOOKS.register_module()
class FailingHook(Hook):
    """Raise in one stage of step 4. It precedes the schedulers and the augmentation's update."""

    priority = 'HIGHEST'

    def __init__(self, stage):
        def raise_error(runner, *args, **kwargs):
            if runner.iter == 3:
                raise RuntimeError('failed')

        setattr(self, stage, raise_error)


@pytest.fixture(scope='module')
def uninterrupted_run(photos, tmp_path_factory):
    return train_model('dcgan', photos, tmp_path_factory.mktemp('run'), SHORT_RUN).work_dir


@pytest.mark.parametrize(
    ('stage', 'step'), [('before_train_iter', 3), ('after_train_iter', 4), ('after_train_step', 3)]
)
def test_exception_between_steps_saves_exact_state(
    stage, step, uninterrupted_run, photos, tmp_path
):
    hooks = {'custom_hooks': [{'type': 'FailingHook', 'stage': stage}]}
    with pytest.raises(RuntimeError, match='failed'):
        train_model('dcgan', photos, tmp_path, SHORT_RUN | hooks)
    assert [path.name for path in tmp_path.glob('*.pth')] == [f'iter_{step}.pth']
    train_model('dcgan', photos, tmp_path, SHORT_RUN, resume=True)
    assert_equal_results(tmp_path, uninterrupted_run)


def test_exception_inside_a_step_saves_nothing(photos, tmp_path, monkeypatch):
    options = {'model.discriminator_steps': 3, 'default_hooks.gdpp': None}
    monkeypatch.setattr('mmgdpp.models.gans.DCGAN.train_generator', lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_model('dcgan', photos, tmp_path, options)
    assert not list(tmp_path.glob('*.pth'))
