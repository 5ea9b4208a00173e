import pytest
import torch
from helpers import (
    build_config,
    build_mmengine_runner,
    find_mismatched_keys,
    load_final_checkpoint,
    train_model,
)

from mmgdpp import plugin
from mmgdpp.errors import InputError


def test_mmengine_checkpoint_loads_but_cannot_resume(photos, tmp_path):
    cfg = build_config('dcgan', photos, {'default_hooks.gdpp': None})
    weights = build_mmengine_runner(cfg, tmp_path).train().state_dict()
    assert not find_mismatched_keys(
        plugin.load_model(tmp_path / 'iter_12.pth', cfg).cpu().state_dict(),
        {k: v.cpu() for k, v in weights.items()},
    )
    with pytest.raises(InputError, match='set load_from'):
        plugin.train(cfg, tmp_path, resume=True)


def test_load_from_accepts_partial_weights(photos, tmp_path):
    train_model('dcgan', photos, tmp_path / 'first')
    options = {
        'load_from': str(tmp_path / 'first/final.pth'),
        'optim_wrapper.generator.optimizer.lr': 0.0,
    }
    train_model('ldgan', photos, tmp_path / 'second', options, max_iters=1)
    name = 'generator.output_layer.conv.weight'
    assert torch.equal(
        *(load_final_checkpoint(tmp_path / run)['state_dict'][name] for run in ('first', 'second'))
    )
    torch.save(load_final_checkpoint(tmp_path / 'first')['state_dict'], tmp_path / 'weights.pth')
    with pytest.raises(InputError, match='does not fit this config'):
        plugin.evaluate(build_config('ldgan', photos), tmp_path / 'weights.pth')
