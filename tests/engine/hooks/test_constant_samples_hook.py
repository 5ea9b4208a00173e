from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from generators import build_model
from helpers import train_model
from mmagic.registry import HOOKS
from mmengine.hooks import Hook

from mmgdpp.datasets import ImageFolder
from mmgdpp.engine.hooks.constant_samples_hook import ConstantSamplesHook, are_samples_constant


@HOOKS.register_module()
class SaturateGeneratorHook(Hook):
    """Saturate the output of the generator in steps 3 and 4, and make it vary in the others."""

    def before_train(self, runner):
        def replace_output(module, args, output):
            return output * 0 - 1 if runner.iter in (2, 3) else output + torch.rand_like(output)

        runner.model.generator.register_forward_hook(replace_output)


@pytest.mark.parametrize('kind', ['dcgan', 'ldgan', 'vae'])
def test_collapse_and_recovery_are_logged(kind, photos, tmp_path):
    options = {
        'log_level': 'INFO',
        'default_hooks.gdpp': None,
        'default_hooks.constant_samples': {'type': 'ConstantSamplesHook', 'interval': 2},
        'custom_hooks': [{'type': 'SaturateGeneratorHook'}],
    }
    train_model(kind, photos, tmp_path, options, max_iters=8)
    lines = next(tmp_path.rglob('*.log')).read_text().splitlines()
    collapse, recovery = (line for line in lines if 'the generated samples' in line)
    assert 'WARNING - Step 4: the generated samples are constant' in collapse
    assert 'Step 6: the generated samples vary again' in recovery


def test_threshold_separates_constant_from_varying_samples():
    image = torch.randint(250, (1, 3, 8, 8), dtype=torch.uint8).repeat(16, 1, 1, 1)
    assert are_samples_constant(image)
    assert not are_samples_constant(image + torch.randint_like(image, 5))
    for scale in (1e-6, 1, 1e6):
        assert are_samples_constant(scale * (1 + 1e-6 * torch.randn(16, 2)))
        assert not are_samples_constant(scale * (1 + 1e-2 * torch.randn(16, 2)))


@pytest.mark.parametrize(
    ('amplitude', 'step', 'expected_count'), [(0.05, 250, 1), (0.05, 100, 0), (0.5, 250, 0)]
)
def test_nearly_identical_samples_of_a_class_give_one_warning(
    amplitude, step, expected_count, photos
):
    def replace_output(module, args, output):
        class_offset = args[0][:, -3:, None, None] / 4
        return class_offset + amplitude * torch.rand_like(output)

    model, hook = build_model('ldgan-cond'), ConstantSamplesHook(interval=50)
    model.generator.register_forward_hook(replace_output)
    dataloader = SimpleNamespace(dataset=ImageFolder(photos, 16))
    runner = SimpleNamespace(model=model, max_iters=999, train_dataloader=dataloader, logger=Mock())
    for batch_idx in (step - 1, step + 49):
        hook.after_train_iter(runner, batch_idx)
    messages = [call.args[0] for call in runner.logger.warning.call_args_list]
    assert ['nearly identical' in message for message in messages] == [True] * expected_count
