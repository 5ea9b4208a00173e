from functools import partial

import pytest
from helpers import build_config, build_mmengine_runner
from mmagic.registry import MODELS
from mmengine.hooks import Hook

from mmgdpp import plugin
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.step import adapt_step

STEP_METHODS = {'train_generator', 'train_discriminator'}


def test_nested_blocks_share_one_adapter_and_restore_instance_methods(photos):
    model = MODELS.build(resolve_config(build_config('dcgan', photos)).model)
    model.train_step = compiled_step = partial(model.train_step)
    with adapt_step(model) as outer:
        with adapt_step(model) as inner:
            assert inner is outer
        assert vars(model).keys() >= STEP_METHODS
    assert model.train_step is compiled_step and not STEP_METHODS & vars(model).keys()


@pytest.mark.parametrize('use_mmengine_runner', [False, True])
def test_exception_leaves_model_unpatched(use_mmengine_runner, photos, tmp_path, monkeypatch):
    models = []

    def raise_error(hook, runner, **kwargs):
        assert vars(runner.model).keys() >= STEP_METHODS
        models.append(runner.model)
        raise ZeroDivisionError

    monkeypatch.setattr(Hook, 'after_train_iter', raise_error)
    cfg = build_config('dcgan', photos)
    with pytest.raises(ZeroDivisionError):
        if use_mmengine_runner:
            build_mmengine_runner(cfg, tmp_path).train()
        else:
            plugin.train(cfg, tmp_path)
    assert not STEP_METHODS & vars(models[0]).keys()
