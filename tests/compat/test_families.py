"""MMagic's GAN families, trained from their own configs with the README's lines."""

import re
from contextlib import nullcontext
from urllib.error import URLError

import numpy as np
import pytest
import torch
from helpers import (
    ROOT,
    assert_equal_results,
    find_mismatched_keys,
    load_final_checkpoint,
    run_command,
)
from mmagic.registry import DATASETS, MODELS
from mmagic_families import (
    FAMILIES,
    build_family_config,
    narrow_stylegan_networks,
    write_family_data,
    write_user_config,
)
from mmengine import DefaultScope

from mmgdpp import plugin
from mmgdpp.compat.config_paths import CONFIG_ROOTS
from mmgdpp.core.network_traits import resolve_layer
from mmgdpp.engine.config.resolution import iter_dataset_configs, resolve_config, set_data_root
from mmgdpp.errors import InputError

UPSTREAM_CONFIGS = sorted(
    f'{directory}/{path.name}'
    for directory in {family.config.partition('/')[0] for family in FAMILIES.values()}
    for path in (CONFIG_ROOTS['mmagic'] / directory).glob('*.py')
)
STYLEGAN2_FP16_CONFIGS = [name for name in UPSTREAM_CONFIGS if re.search('v2/.*4-fp16', name)]


@pytest.fixture(autouse=True)
def use_narrow_networks(request):
    is_full_size = request.function is test_upstream_config_builds
    with nullcontext() if is_full_size else narrow_stylegan_networks():
        yield


@pytest.fixture(autouse=True)
def skip_config_formatting(monkeypatch):
    """Formatting the dumped config with yapf is slow, and these tests do not read its layout."""
    monkeypatch.setattr('mmengine.config.config.FormatCode', lambda text, **options: (text, False))


@pytest.fixture(scope='module')
def data_roots(tmp_path_factory):
    families = {'ImageNet': 'SNGAN', 'BasicImageDataset': 'DCGAN', 'GrowScaleImgDataset': 'DCGAN'}
    return {
        kind: str(write_family_data(family, tmp_path_factory.mktemp(kind)))
        for kind, family in families.items()
    }


@pytest.mark.parametrize('name', UPSTREAM_CONFIGS)
def test_upstream_config_builds(name, data_roots, tmp_path):
    cfg = resolve_config(plugin.load_config(write_user_config(name, tmp_path)))
    assert (cfg.train_cfg is None) == ('cvt' in name)
    assert (cfg.model.type == 'GGAN') == name.startswith('ggan/')
    with DefaultScope.overwrite_default_scope('mmagic'):
        if augmentation := cfg.model.discriminator.pop('data_aug', None):
            MODELS.build(augmentation)  # Its constructor reads values, unlike the networks'.
        with torch.device('meta'):
            model = MODELS.build(cfg.model)
        assert resolve_layer(model.discriminator)
        assert getattr(getattr(model, 'generator_ema', None), 'momentum', 0) < 0.01
        for dataset_cfg in iter_dataset_configs(cfg):
            if dataset_cfg['type'] != 'CIFAR10':  # It accepts only the published files.
                set_data_root(cfg, data_roots[dataset_cfg['type']])
                if 'len_per_stage' in dataset_cfg:
                    dataset_cfg['len_per_stage'] = -1
                    dataset_cfg['data_roots'] = dict(dataset_cfg['data_roots'])
                assert DATASETS.build(dataset_cfg)[0]['data_samples'].gt_img.ndim == 3
                break
    if cfg.train_cfg and cfg.val_evaluator:
        prefixes = {metric['prefix'] for metric in cfg.val_evaluator.metrics}
        best_keys = np.atleast_1d(cfg.default_hooks.checkpoint.save_best)
        assert {key.partition('/')[0] for key in best_keys} <= prefixes
        assert not any(metric.get('inception_pkl') for metric in cfg.val_evaluator.metrics)


def load_first_moments(work_dir, network):
    """Return Adam's first moments, which after one update are proportional to the gradient."""
    optimizers = load_final_checkpoint(work_dir)['optimizer']
    return [
        state['exp_avg']
        for name, optimizer in optimizers.items()
        if name.startswith(network)
        for state in optimizer['state'].values()
    ]


@pytest.mark.parametrize('family', FAMILIES)
def test_family_trains_with_gdpp_then_resumes_and_samples(family, tmp_path):
    cfg = build_family_config(family, tmp_path)
    for hook in cfg.get('custom_hooks', []):
        if hook.type == 'VisualizationHook':
            hook.update(interval=4, n_samples=4)
    accumulation = cfg.optim_wrapper.discriminator.get('accumulative_counts', 1)
    first_update = cfg.model.get('discriminator_steps', 1) * accumulation
    resumed, baseline, uninterrupted = (tmp_path / name for name in 'abc')
    baseline_cfg = cfg.copy()
    baseline_cfg.default_hooks = {**cfg.default_hooks, 'gdpp': None}
    plugin.train(baseline_cfg, baseline, max_iters=first_update)
    plugin.train(cfg, resumed, max_iters=first_update)
    for network, is_changed in (('generator', True), ('discriminator', False)):
        moments = [load_first_moments(run, network) for run in (baseline, resumed)]
        assert moments[0] and bool(find_mismatched_keys(*moments)) == is_changed
    assert all(
        load_final_checkpoint(resumed)[key]['balance'] > 0 for key in ('gdpp', 'gdpp_pretrained')
    )

    if 'nkimgs_per_scale' in cfg.model:  # Also resume while a block fades in.
        plugin.train(cfg, resumed, max_iters=3, resume=True)
    plugin.train(cfg, resumed, resume=True)
    plugin.train(cfg, uninterrupted)
    assert_equal_results(resumed, uninterrupted)
    assert bool(list(uninterrupted.rglob('fake_img*.png'))) == ('custom_hooks' in cfg)

    label = ['--label', 1] if FAMILIES[family].is_conditional else []
    run_command('sample', resumed / 'final.pth', '-n', 2, '--out', tmp_path / 'out.npy', *label)
    samples = np.load(tmp_path / 'out.npy')
    assert len(samples) == 2 and samples[0].size == 3 * FAMILIES[family].size ** 2


def test_ada_adapts_through_the_command_without_retaining_the_graph(tmp_path):
    cfg = build_family_config('StyleGAN3-ADA', tmp_path, options={'train_cfg.max_iters': 1})
    ada = plugin.train(cfg, tmp_path / 'api').model.discriminator.ada_aug
    assert ada.aug_pipeline.p != 0.5 and not ada.log_buffer.requires_grad
    resolve_config(cfg).dump(tmp_path / 'shrunk.py')
    data = (tmp_path / 'data').rename(tmp_path / 'moved')
    run_command('train', tmp_path / 'shrunk.py', '--data', data, '--work-dir', tmp_path / 'cli')
    assert_equal_results(tmp_path / 'api', tmp_path / 'cli')


@pytest.mark.parametrize('name', STYLEGAN2_FP16_CONFIGS)
def test_stylegan2_float16_config_trains(name, tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, 'StyleGAN2', FAMILIES['StyleGAN2']._replace(config=name))
    plugin.train(build_family_config('StyleGAN2', tmp_path), tmp_path / 'run')
    assert load_first_moments(tmp_path / 'run', 'generator')


@pytest.mark.parametrize('family', ['StyleGAN', 'StyleGAN2', 'StyleGAN3-ADA', 'BigGAN'])
def test_family_trains_in_bfloat16(family, tmp_path):
    plugin.train(build_family_config(family, tmp_path), tmp_path / 'run', max_iters=2, amp='bf16')
    assert load_first_moments(tmp_path / 'run', 'generator')


@pytest.mark.parametrize('family', ['StyleGAN2', 'StyleGAN3'])
def test_apex_loss_is_rejected_before_training(family, tmp_path):
    options = {'model.loss_config.r1_use_apex_amp': True}
    with pytest.raises(InputError, match='r1_use_apex_amp requires apex'):
        plugin.train(build_family_config(family, tmp_path, options=options), tmp_path / 'run')


@pytest.mark.parametrize('index', range(3), ids=['FID', 'PR', 'PPL'])
def test_failed_metric_download_names_the_remedy(index, tmp_path, monkeypatch):
    def raise_url_error(*args, **kwargs):
        raise URLError('no route')

    monkeypatch.setattr('torchvision.models._api.load_state_dict_from_url', raise_url_error)
    monkeypatch.setattr(
        'mmagic.evaluation.functional.inception_utils.download_from_url', raise_url_error
    )
    cfg = build_family_config('StyleGAN2', tmp_path)
    cfg.val_cfg = {'type': 'MultiValLoop'}
    cfg.val_evaluator.metrics = [cfg.val_evaluator.metrics[index]]
    cfg.default_hooks.checkpoint.save_best = None
    with monkeypatch.context() as patch, pytest.raises(InputError, match='val_cfg=None'):
        patch.setattr('torchvision.models.vgg.VGG', lambda *args, **kwargs: torch.nn.Identity())
        plugin.train(cfg, tmp_path / 'run')
    assert not list(tmp_path.rglob('*.pth'))


def test_support_table_lists_exactly_the_trained_families():
    section = (
        (ROOT / 'docs/models.md').read_text('utf-8').split('\n\n| Family')[1].partition('\n\n')[0]
    )
    rows = [line.split('|')[1:-1] for line in section.splitlines()[2:]]
    table = {cells[0].strip(): [cell.strip(' `') for cell in cells[1:]] for cells in rows}
    assert list(table) == list(FAMILIES)
    for name, (directory, gdpp, *_) in table.items():
        assert FAMILIES[name].config.startswith(f'{directory}/') and gdpp.startswith('Yes')
