"""Run with ``pytest -m gpu``."""

import sys

import projected_configs
import pytest
import torch
from helpers import (
    MODEL_KINDS,
    SMALL_EXTRACTOR,
    add_validation,
    build_config,
    load_final_checkpoint,
    run_subprocess,
)
from mmagic.registry import MODELS
from mmagic_families import build_family_config
from stylegan2_config import build_stylegan2_config

from mmgdpp import IncrementalLDA, gdpp_loss, plugin
from mmgdpp.apis.overrides import apply_overrides
from mmgdpp.core.gdpp.loss import FORMS
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.cuda_graph import graphed_step

pytestmark = pytest.mark.gpu


def compute_loss_and_gradient(fake, real, form):
    fake = fake.clone().requires_grad_()
    loss = gdpp_loss(fake, real, form)
    return loss.detach().cpu(), torch.autograd.grad(loss, fake)[0].cpu()


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize('shape', [(16, 600), (200, 24)])
def test_cuda_loss_matches_cpu(form, shape):
    fake, real = torch.randn(2, *shape).double()
    torch.testing.assert_close(
        compute_loss_and_gradient(fake.cuda(), real.cuda(), form),
        compute_loss_and_gradient(fake, real, form),
    )


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize('shape', [(32, 512), (512, 128), (512, 1024)])
@pytest.mark.parametrize('scale', [0, 1])
def test_rank_one_and_zero_input_on_cuda(form, shape, scale):
    collapsed = scale * torch.randn(1, shape[1], device='cuda').expand(shape)
    for real in (collapsed, torch.randn(shape, device='cuda')):
        assert all(
            part.isfinite().all() for part in compute_loss_and_gradient(collapsed, real, form)
        )


@pytest.mark.parametrize('shape', [(64, 4096), (200, 256), (512, 128)])
def test_default_loss_and_lda_do_not_synchronize(shape):
    fake, real = torch.randn(2, *shape, device='cuda', requires_grad=True)
    lda, labels = IncrementalLDA(64, 20).cuda(), torch.randint(20, shape[:1], device='cuda')
    gdpp_loss(fake, real)  # The projection's signs are uploaded once.
    torch.cuda.set_sync_debug_mode('error')
    try:
        loss = gdpp_loss(fake, real) + lda.update(fake[:, :64], labels).mean_explained()
        (loss + lda(fake[:, :64]).softmax(1).square().mean()).backward()
    finally:
        torch.cuda.set_sync_debug_mode('default')
    assert loss.isfinite()


@pytest.mark.parametrize('amp', [None, 'bf16', 'fp16'])
@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_every_model_trains_validates_resumes_and_samples(kind, amp, photos, tmp_path):
    metrics = [
        {'type': 'FeatureMetrics', 'features': 'classifier', 'fake_nums': 16},
        {'type': 'IvO', 'real_nums': 4, 'steps': 2},
        {'type': 'SWD', 'fake_nums': 8},
    ]
    options = {'default_hooks.snapshot': {'_delete_': True, 'type': 'SnapshotHook'}}
    cfg = add_validation(build_config(kind, photos, options), *metrics, interval=100)
    for steps in (20, 40):
        runner = plugin.train(cfg, tmp_path, resume=True, max_iters=steps, amp=amp)
    assert runner.model.device.type == 'cuda' and runner.optimizers[-1].optimizer.state
    plugin.sample(plugin.load_model(tmp_path / 'final.pth'), 4, tmp_path / 'a.png')


GRAPH_OPTIONS = {
    'train_cfg.max_iters': 60,
    'default_hooks.gdpp': {'type': 'GDPPHook', 'features': ['discriminator', SMALL_EXTRACTOR]},
    'env_cfg.cudnn_benchmark': False,
    'log_level': 'WARNING',
    'cuda_graph': True,
}


@pytest.mark.parametrize('amp', [None, 'bf16', 'fp16'])
@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_graph_replay_gives_eager_weights(kind, amp, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, 'benchmark', False)
    monkeypatch.setattr(torch.backends.cudnn, 'deterministic', True)
    augmentation = {} if kind == 'vae' else {'default_hooks.augment.type': 'DiffAugmentHook'}
    runners = []
    for name, warmup_count in (('graph', graphed_step.WARMUP_UPDATE_COUNT), ('eager', 10**6)):
        monkeypatch.setattr(graphed_step, 'WARMUP_UPDATE_COUNT', warmup_count)
        cfg = build_config(kind, photos, GRAPH_OPTIONS)
        apply_overrides(cfg, augmentation)
        runners.append(plugin.train(cfg, tmp_path / name, amp=amp))
    log = next(tmp_path.glob('graph/*/*.log')).read_text()
    assert 'eagerly' not in log and runners[0].train_loop.graphed_step.replay_count >= 30, log
    actual, expected = (
        torch.cat([p.flatten() for p in runner.model.generator.parameters()]) for runner in runners
    )
    assert (actual - expected).norm() <= 0.02 * expected.norm()


def assert_run_is_graphed(cfg, work_dir, **flags):
    graphed_step = plugin.train(cfg, work_dir, **flags).train_loop.graphed_step
    assert graphed_step.eager_reason is None and graphed_step.replay_count


@pytest.mark.parametrize('amp', [None, 'bf16'])
def test_stylegan2_is_graphed(amp, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, 'benchmark', False)
    assert_run_is_graphed(build_stylegan2_config(photos, GRAPH_OPTIONS), tmp_path, amp=amp)


@pytest.mark.parametrize('variant', projected_configs.VARIANTS)
def test_projected_model_is_graphed(variant, photos, tmp_path):
    options = projected_configs.VARIANTS[variant] | {'cuda_graph': True, 'train_cfg.max_iters': 20}
    assert_run_is_graphed(projected_configs.build_config(photos, options), tmp_path)


def test_stylegan2_penalty_gradients_on_cuda_match_cpu(photos):
    cfg = resolve_config(build_stylegan2_config(photos, {'model.discriminator.group_size': 2}))
    model, results = MODELS.build(cfg.model), []
    noise = torch.randn(4, model.noise_size)
    for device in ('cpu', 'cuda'):
        inputs = noise.to(device, copy=True).requires_grad_()
        parameters = [p for p in model.to(device).parameters() if p.requires_grad]
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            score = model.discriminator(model.generator(inputs, randomize_noise=False)).sum()
            penalty = torch.autograd.grad(score, inputs, create_graph=True)[0].square().sum()
            gradients = torch.autograd.grad(penalty, parameters, materialize_grads=True)
        results.append(torch.cat([gradient.flatten().cpu() for gradient in gradients]))
    assert (results[0] - results[1]).norm() < 1e-3 * results[0].norm()


@pytest.mark.parametrize('family', ['DCGAN', 'LSGAN', 'SNGAN', 'SAGAN', 'BigGAN'])
def test_upstream_config_is_graphed_after_unfused_run(family, tmp_path):
    options = {
        f'optim_wrapper.{network}.accumulative_counts': 1
        for network in ('generator', 'discriminator')
    }
    cfg = build_family_config(family, tmp_path, options=options | {'cuda_graph': False})
    plugin.train(cfg, tmp_path / 'run', max_iters=2)
    cfg.cuda_graph = None if family in ('DCGAN', 'LSGAN') else True
    assert_run_is_graphed(cfg, tmp_path / 'run', resume=True, max_iters=20)


INVALIDATED_CAPTURE = """
import pytest, torch
import mmgdpp.plugin
from mmgdpp.engine.cuda_graph import capture
with capture.use_side_stream():
    pool = capture.GraphPool()
    with pytest.raises(RuntimeError):
        pool.capture(lambda: torch.rand(4, device='cuda').sum().item())
    pool.release()
    assert capture.has_spare_memory() and torch.rand(4, device='cuda').isfinite().all()
"""


def test_rng_is_usable_after_invalidated_capture():
    run_subprocess(sys.executable, '-c', INVALIDATED_CAPTURE)


NCCL = """
import sys, helpers, torch
from mmgdpp import plugin
for kind in helpers.MODEL_KINDS:
    cfg = helpers.build_config(kind, sys.argv[1])
    cfg = helpers.add_validation(cfg, {'type': 'FeatureMetrics', 'fake_nums': 16})
    plugin.train(cfg, f'{sys.argv[2]}/{kind}', amp=True)
    cfg.cuda_graph = True
    runner = plugin.train(cfg, f'{sys.argv[2]}/graph-{kind}', max_iters=30)
    assert runner.train_loop.graphed_step.replay_count, kind
print('backend', torch.distributed.get_backend())
"""


def test_every_model_trains_over_nccl_on_all_gpus(photos, tmp_path):
    (tmp_path / 'job.py').write_text(NCCL)
    launch = [
        '-m',
        'torch.distributed.run',
        '--standalone',
        '--nproc-per-node',
        min(4, torch.cuda.device_count()),
    ]
    assert 'backend nccl' in run_subprocess(
        sys.executable, *launch, tmp_path / 'job.py', photos, tmp_path
    )
    assert all(load_final_checkpoint(tmp_path / kind)['meta']['iter'] == 12 for kind in MODEL_KINDS)
