import json
import shutil

import pytest
import torch
from helpers import (
    assert_equal_results,
    build_config,
    find_mismatched_keys,
    load_final_checkpoint,
    read_files,
    train_model,
)
from sample_data import make_image

from mmgdpp import plugin
from mmgdpp.engine import GenerativeRunner
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint


def test_new_run_does_not_overwrite_checkpoints(photos, tmp_path):
    train_model('dcgan', photos, tmp_path, max_iters=2)
    before = load_final_checkpoint(tmp_path)
    with pytest.raises(InputError, match=r'earlier run.*`resume`'):
        train_model('dcgan', photos, tmp_path, seed=1)
    with pytest.raises(InputError, match=r'earlier run.*`resume`'):
        GenerativeRunner.from_cfg(
            build_config('dcgan', photos, {'work_dir': str(tmp_path)})
        ).train()
    assert not find_mismatched_keys(before, load_final_checkpoint(tmp_path))


def test_resume_with_other_model_is_rejected_without_writing(photos, tmp_path):
    train_model('dcgan', photos, tmp_path, max_iters=2)
    files = read_files(tmp_path)
    with pytest.raises(InputError, match=r'iter_2\.pth does not fit this config'):
        train_model('dcgan', photos, tmp_path, {'width': 8}, resume=True)
    assert files == read_files(tmp_path)


@pytest.fixture(scope='module')
def partial_run(photos, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp('partial')
    train_model('ldgan-cond', photos, work_dir, max_iters=4, seed=3)
    return work_dir


@pytest.fixture
def work_dir(partial_run, tmp_path):
    return shutil.copytree(partial_run, tmp_path / 'run')


@pytest.fixture
def data(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / 'data')


def resume(data, work_dir, options=None, **arguments):
    return train_model('ldgan-cond', data, work_dir, options, resume=True, **arguments)


def read_logs(work_dir):
    return ''.join(path.read_text() for path in work_dir.glob('*/*.log'))


def test_other_images_under_equal_names_are_rejected(data, work_dir):
    for index, path in enumerate(data.rglob('*.png')):
        make_image(1000 + index).save(path)
    files = read_files(work_dir)
    with pytest.raises(InputError, match=f'Cannot resume .*{data}.*load_from'):
        resume(data, work_dir)
    assert read_files(work_dir) == files


def test_moved_and_grown_dataset_is_accepted_and_logged(data, work_dir):
    make_image(1000).save(data / 'cats/new.png')
    resume(data, work_dir, {'log_level': 'WARNING'})
    assert read_checkpoint(work_dir / 'final.pth')['meta']['iter'] == 12
    assert '49' in read_logs(work_dir).partition('data_root is')[2]


@pytest.mark.parametrize('has_fingerprint', [True, False])
def test_renamed_class_directory_is_rejected(has_fingerprint, data, work_dir):
    for path in () if has_fingerprint else work_dir.glob('*.pth'):
        torch.save({k: v for k, v in read_checkpoint(path).items() if k != 'dataset'}, path)
    (data / 'owls').rename(data / 'birds')
    dumped_config = plugin.load_config(next(work_dir.glob('*.py')), data=str(data))
    for cfg in (dumped_config, build_config('ldgan-cond', data)):
        with pytest.raises(InputError, match=r"\['birds', 'cats', 'dogs'\], but the run used"):
            plugin.train(cfg, work_dir, resume=True)


@pytest.mark.parametrize(
    'options',
    [
        {'model.data_preprocessor.output_channel_order': 'RGB'},
        {'model.discriminator.default_act_cfg.negative_slope': 0.1},
        {'model.generated_classes': ['cats']},
        {'optim_wrapper.generator.optimizer.type': 'AdamW'},
    ],
)
def test_change_that_reinterprets_stored_state_is_rejected(options, photos, work_dir):
    with pytest.raises(InputError, match=f'{next(iter(options))} is .*, but the run used'):
        resume(photos, work_dir, options)


def test_explicit_default_equals_omitted_key(photos, work_dir):
    resume(photos, work_dir, {'model.generator.out_channels': 3})
    assert load_final_checkpoint(work_dir)['meta']['iter'] > 4
    with pytest.raises(InputError, match=r'model\.generator\.out_channels is 1'):
        resume(photos, work_dir, {'model.generator.out_channels': 1}, max_iters=20)


def test_changed_hyperparameters_are_applied_logged_and_stored(photos, work_dir):
    optimizer = {'lr': 1e-5, 'betas': (0.1, 0.9)}
    options = {'optim_wrapper.generator.optimizer': optimizer, 'log_level': 'WARNING'}
    resume(photos, work_dir, options, max_iters=9)
    checkpoint = read_checkpoint(work_dir / 'final.pth')
    (group,) = checkpoint['optimizer']['generator']['param_groups']
    assert (group['lr'], group['betas']) == (pytest.approx(1e-5 * (3 / 12) / 0.5), (0.1, 0.9))
    assert checkpoint['optimizer']['generator']['state'][0]['step'] == 8
    assert checkpoint['config']['optim_wrapper']['generator']['optimizer']['lr'] == 1e-5
    assert 'From step 5, optim_wrapper.generator.optimizer.lr is 1e-05' in read_logs(work_dir)


def test_resume_keeps_stored_seed_and_rejects_another(photos, work_dir):
    with pytest.raises(InputError, match='`seed` 4: the run has the seed 3'):
        resume(photos, work_dir, seed=4)
    resume(photos, work_dir)
    checkpoint = read_checkpoint(work_dir / 'final.pth')
    assert checkpoint['meta']['seed'] == checkpoint['config']['randomness']['seed'] == 3


def test_stored_configs_have_no_launch_state(photos, work_dir):
    resume(photos, work_dir)
    for config in (
        plugin.load_config(next(work_dir.glob('*.py'))),
        read_checkpoint(work_dir / 'final.pth')['config'],
        json.loads((work_dir / 'run.json').read_text())['config'],
    ):
        assert config['train_cfg']['max_iters'] == 12
        assert 'resume' not in config and 'launcher' not in config


def test_finished_run_is_not_rewritten_with_unused_settings(photos, work_dir):
    files = read_files(work_dir)
    resume(photos, work_dir, {'optim_wrapper.generator.optimizer.lr': 1.0}, max_iters=3)
    assert all(path.read_bytes() == files[path] for path in files if path.parent == work_dir)


def test_final_checkpoint_is_resumed_if_newest(photos, work_dir):
    resume(photos, work_dir, max_iters=8)
    (work_dir / 'iter_8.pth').unlink()
    assert resume(photos, work_dir, max_iters=6).iter == 8
    assert read_checkpoint(work_dir / 'final.pth')['meta']['iter'] == 8


def test_load_from_with_resume_fine_tunes_from_step_0(photos, tmp_path):
    train_model('dcgan', photos, tmp_path / 'source')
    options = {'load_from': str(tmp_path / 'source/final.pth')}
    for name, is_resumed in (('with', True), ('without', False)):
        train_model('dcgan', photos, tmp_path / name, options, resume=is_resumed)
    assert_equal_results(tmp_path / 'with', tmp_path / 'without')


@pytest.mark.parametrize('key', ['work_dir', 'default_hooks.checkpoint.out_dir'])
def test_output_directory_inside_dataset_is_rejected(key, data, tmp_path):
    options = {'work_dir': str(tmp_path / 'run'), key: str(data / 'outputs')}
    with pytest.raises(InputError, match=f'would write into the input {data}'):
        plugin.train(build_config('dcgan', data, options))
    assert not (data / 'outputs').exists()
