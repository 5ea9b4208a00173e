"""GDPPRegularizer in a user's loop, with DistributedDataParallel, autocast and torch.compile."""

import sys

import pytest
import torch
from helpers import ROOT, run_subprocess
from torch import nn

from mmgdpp import GDPPRegularizer


def compute_gradients(compiled=(), dtype=None, call_count=0):
    """Return the generator's gradient and the weight in each step, after ``call_count`` calls."""
    torch.manual_seed(0)
    torch.compiler.reset()
    modules = {
        'generator': nn.Sequential(nn.Linear(4, 16), nn.LayerNorm(16), nn.Tanh(), nn.Linear(16, 2)),
        'features': nn.Sequential(nn.Linear(2, 12), nn.SiLU()),
        'regularizer': GDPPRegularizer(),
    }
    for name in compiled:
        modules[name].compile(backend='aot_eager')
    generator, features, regularizer = modules.values()
    regularizer.weight.auto_weight.calls = call_count
    scaler = torch.amp.GradScaler('cpu', 256, enabled=dtype == torch.float16)
    gradients, weights = [], []
    for _ in range(4 if call_count else 3):
        noise, real = torch.randn(32, 6).split([4, 2], 1)
        with torch.autocast('cpu', dtype, enabled=dtype is not None):
            fake = features(generator(noise))
            loss = nn.functional.softplus(-fake.sum(1)).mean()
            loss = loss + regularizer(fake, features(real), loss, generator.parameters(), scaler)
        generator.zero_grad()
        scaler.scale(loss).backward()
        gradient = torch.cat([parameter.grad.flatten() for parameter in generator.parameters()])
        gradients.append(gradient / scaler.get_scale())
        weights.append(regularizer.log_vars['gdpp_weight'])
    return torch.stack(gradients), torch.stack(weights)


def test_distributed_data_parallel_matches_one_process(tmp_path):
    run_subprocess(sys.executable, ROOT / 'tests/scripts/regularizer_ddp.py', tmp_path / 'store')


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_autocast_matches_float32(dtype):
    for actual, expected in zip(compute_gradients(dtype=dtype), compute_gradients(), strict=True):
        assert 0 < (actual - expected).norm() < 0.05 * expected.norm()


def test_compiled_networks_allow_a_measurement_after_resuming(monkeypatch):
    """The first backward pass then runs without ``retain_graph``, and the fourth with it."""
    monkeypatch.setattr('torch._functorch.config.donated_buffer', True)
    actual = compute_gradients(('generator', 'features'), call_count=4)
    torch.testing.assert_close(actual, compute_gradients(call_count=4), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize('compiled', [('generator', 'features'), ('regularizer',)], ids='+'.join)
def test_compiled_modules_match_eager_mode(compiled):
    torch.testing.assert_close(
        compute_gradients(compiled), compute_gradients(), rtol=1e-3, atol=1e-5
    )
