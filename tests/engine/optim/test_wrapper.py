import pytest
import torch
from helpers import (
    MODEL_KINDS,
    load_final_checkpoint,
    train_model,
)
from torch.nn.modules.module import register_module_forward_hook

from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper


def test_memory_format_can_change_on_resume(photos, tmp_path):
    train_model('vae', photos, tmp_path / 'uninterrupted')
    train_model('vae', photos, tmp_path / 'resumed', max_iters=9)
    train_model('vae', photos, tmp_path / 'resumed', {'channels_last': False}, resume=True)
    uninterrupted, resumed = (
        load_final_checkpoint(tmp_path / name)['state_dict']
        for name in ('uninterrupted', 'resumed')
    )
    torch.testing.assert_close(uninterrupted, resumed, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize('amp', ['bf16', 'fp16'])
@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_amp_lowers_activation_precision_and_applies_updates(kind, amp, photos, tmp_path):
    dtypes = set()

    def record_dtype(module, args, output):
        if isinstance(module, torch.nn.Conv2d) and torch.is_grad_enabled():
            dtypes.add(output.dtype)

    with register_module_forward_hook(record_dtype):
        # float16 skips its first steps, until the loss scale is low enough.
        runner = train_model(kind, photos, tmp_path, amp=amp, max_iters=24 if amp == 'fp16' else 8)
    assert dtypes == {torch.bfloat16 if amp == 'bf16' else torch.float16}
    last = runner.optimizers[-1]
    assert last.scaler.is_enabled() == (amp == 'fp16')
    assert max(state['step'] for state in last.optimizer.state.values()) > 0, 'no step was applied'
    assert {p.dtype for p in runner.model.parameters()} == {torch.float32}


@pytest.mark.parametrize('amp', ['bf16', 'fp16'])
def test_amp_update_with_gradient_penalty_matches_float32(amp, photos, tmp_path):
    def compute_weights(name, amp, learning_rate):
        sgd = {'optimizer': {'_delete_': True, 'type': 'SGD', 'lr': learning_rate}}
        options = {'optim_wrapper.discriminator': sgd, 'width': 4}
        with pytest.MonkeyPatch.context() as patch:  # Start below the scale that overflows.
            scaler = torch.amp.GradScaler
            patch.setattr(torch.amp, 'GradScaler', lambda *a, **k: scaler(*a, init_scale=8.0, **k))
            model = train_model(
                'wgangp', photos, tmp_path / name, options, amp=amp, max_iters=1
            ).model
        return torch.cat([p.detach().flatten() for p in model.discriminator.parameters()])

    start = compute_weights('start', None, 0.0)
    full, mixed = (
        compute_weights('full', None, 0.01) - start,
        compute_weights('mixed', amp, 0.01) - start,
    )
    assert 0 < (mixed - full).norm() < 0.2 * full.norm()


@pytest.mark.parametrize('is_fused', [True, None])
def test_loaded_adam_step_is_on_the_device_that_the_kernel_needs(is_fused):
    def build_wrapper(device, fused):
        return GuardedOptimWrapper(optimizer=torch.optim.Adam([parameters[device]], fused=fused))

    parameters = {name: torch.ones(2, device=name, requires_grad=True) for name in ('cpu', 'meta')}
    stored = build_wrapper('cpu', None if is_fused else True)
    stored.update_params(parameters['cpu'].sum())
    wrapper = build_wrapper('meta', is_fused)
    wrapper.load_state_dict(stored.state_dict())
    state = wrapper.optimizer.state[parameters['meta']]
    assert wrapper.param_groups[0]['fused'] is is_fused and state['step'].is_meta == bool(is_fused)
    wrapper.use_fused_kernel()
    assert state['step'].is_meta


@pytest.mark.parametrize('optimizer_class', [torch.optim.Adam, torch.optim.AdamW])
@pytest.mark.parametrize('options', [{}, {'amsgrad': True, 'maximize': True, 'weight_decay': 0.1}])
def test_fused_update_matches_the_optimizers_step(optimizer_class, options):
    def build_optimizer(parameters):
        groups = [{'params': parameters[:1], 'lr': 0.3}, {'params': parameters[1:], 'eps': 0.1}]
        return optimizer_class(groups, betas=(0.5, 0.7), fused=True, **options)

    actual, expected = ([torch.arange(3.0).requires_grad_() for _ in range(3)] for _ in range(2))
    wrapper, optimizer = (
        GuardedOptimWrapper(optimizer=build_optimizer(actual)),
        build_optimizer(expected),
    )
    hook_calls = []
    wrapper.optimizer.register_step_post_hook(lambda *args: hook_calls.append(args))
    for _ in range(3):  # The third parameter has no gradient.
        wrapper.update_params((actual[0] * actual[1]).sin().sum())
        (expected[0] * expected[1]).sin().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert len(hook_calls) == 3
