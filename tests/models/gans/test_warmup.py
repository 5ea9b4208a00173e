import pytest
from helpers import build_config, find_mismatched_keys, load_final_checkpoint, train_model
from torch.optim.optimizer import register_optimizer_step_pre_hook

from mmgdpp import plugin
from mmgdpp.models.sampling import Sampler

NETWORKS = ('generator', 'discriminator')
NO_NORMALIZATION = {f'model.{network}.default_norm_cfg': None for network in NETWORKS}
RMSPROP = {
    f'optim_wrapper.{network}.optimizer': {'_delete_': True, 'type': 'RMSprop', 'lr': 1e-3}
    for network in NETWORKS
}


@pytest.mark.parametrize(
    ('options', 'expected_factors'),
    [
        (RMSPROP | NO_NORMALIZATION, [1 / 200, 2 / 200, 3 / 200]),
        (RMSPROP | NO_NORMALIZATION | {'model.warmup_steps': 0}, [1, 1, 1]),
        (RMSPROP | {'model.warmup_steps': 2}, [0.5, 1, 1]),
        (RMSPROP, [1, 1, 1]),
        (NO_NORMALIZATION | {'optim_wrapper.discriminator.optimizer.lr': 1e-3}, [1, 1, 1]),
    ],
)
def test_learning_rates_of_the_first_updates(options, expected_factors, photos, tmp_path):
    options = options | {'param_scheduler': None, 'default_hooks.balancing': None}
    learning_rates = []
    with register_optimizer_step_pre_hook(
        lambda optimizer, *_: learning_rates.append(optimizer.param_groups[0]['lr'])
    ):
        runner = train_model('ldgan', photos, tmp_path, options, max_iters=3)
    expected = pytest.approx([1e-3 * factor for factor in expected_factors])
    assert learning_rates[::2] == expected and learning_rates[1::2] == expected
    assert runner.optim_wrapper['generator'].get_lr()['lr'] == [1e-3]


def test_resume_continues_the_warmup(photos, tmp_path):
    options = RMSPROP | NO_NORMALIZATION | {'param_scheduler': None}
    train_model('ldgan', photos, tmp_path / 'whole', options, max_iters=4)
    train_model('ldgan', photos, tmp_path / 'parts', options, max_iters=2)
    plugin.train(build_config('ldgan', photos, options), tmp_path / 'parts', True, max_iters=4)
    whole, parts = (load_final_checkpoint(tmp_path / name) for name in ('whole', 'parts'))
    assert find_mismatched_keys(whole['state_dict'], parts['state_dict']) == []


@pytest.mark.parametrize(('warmup_steps', 'is_saturated'), [(0, True), ('auto', False)])
def test_warmup_prevents_saturation(warmup_steps, is_saturated, photos, tmp_path):
    options = RMSPROP | NO_NORMALIZATION | {'model.warmup_steps': warmup_steps, 'width': 16}
    options |= {'model.generator.base_channels': 128}
    cfg = build_config('ldgan', photos, options)
    cfg.optim_wrapper.generator.optimizer.lr = 2e-2
    samples = Sampler(plugin.train(cfg, tmp_path, max_iters=2).model, 'orig').draw_samples(8)
    assert (((samples == 0) | (samples == 255)).float().mean() > 0.5) == is_saturated
