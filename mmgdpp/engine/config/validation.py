"""Check a config's keys, value types and ranges before anything is built from it."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import torch.nn.functional as F
from mmagic import registry
from mmagic.models.base_models import BaseGAN, ExponentialMovingAverage
from mmcv.cnn import ConvModule
from torch.utils.data import DataLoader

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.engine.config import schema
from mmgdpp.engine.config.options import (
    check_component,
    check_options,
    check_spelling,
    raise_unknown_key,
)
from mmgdpp.engine.config.signatures import is_library_code, read_signature
from mmgdpp.errors import InputError
from mmgdpp.models.gans import LDGAN
from mmgdpp.utils.linked_settings import list_settings
from mmgdpp.utils.nested import get_nested

# The parts of a model that are built from ``MODELS``, and the class of each if it has no type.
_MODEL_PARTS: dict[str, Callable | None] = {
    'conv_module_cfg': ConvModule,
    'data_preprocessor': None,
    'default_act_cfg': None,
    'discriminator': None,
    'ema_config': ExponentialMovingAverage,
    'encoder': None,
    'generator': None,
    'head': LDAHead,
    'interp_real': F.interpolate,
}
# Keys that the code which builds a component removes before it calls the constructor.
_BUILDER_KEYS = {
    'ema_config': ('start_iter',),
    'hook': ('priority',),
    'loop': ('by_epoch',),
    'optim_wrapper': ('constructor', 'modules', 'paramwise_cfg'),
}


def validate_config(config: Mapping[str, Any]) -> None:
    """Check every component's options against its constructor. Other top-level keys are legal.

    Args:
        config: The config as a plain dict.

    Raises:
        InputError: If a type is not registered, nothing reads a key, or a value is invalid. The
            message names the dotted key.
    """
    validate_top_level({'model': None, **config})
    try:
        _check_components(config)
    except InputError as error:
        key, _, requirement = str(error).partition(' must be ')
        if (link := (config.get('linked') or {}).get(key)) and link['expression'] in config:
            raise InputError(
                f'{link["expression"]} sets {key}, so it must be {requirement}'
            ) from None
        raise


def validate_top_level(config: Mapping[str, Any]) -> None:
    """Check the part of ``validate_config`` that needs no registered class."""
    check_options(config, schema.TOP_LEVEL, '', is_open=True)
    for key, annotations in schema.SECTIONS.items():
        check_options(get_nested(config, key) or {}, annotations, key)
    if 'size' in config and list_settings(config) == {'width'}:
        raise InputError(schema.FIXED_SIZE_MESSAGE)


def _check_components(config: Mapping[str, Any]) -> None:
    _check_model(config['model'])
    _check_hooks(config)
    for stage in schema.STAGES:
        _check_stage(config, stage)
    _check_optimizers(config.get('optim_wrapper') or {}, config['model'])
    for key, scheduler in _enumerate_schedulers(config.get('param_scheduler'), 'param_scheduler'):
        check_component(scheduler, key, registry.PARAM_SCHEDULERS)
    if config.get('log_processor'):
        processors = registry.LOG_PROCESSORS
        check_component(config['log_processor'], 'log_processor', processors, 'LogProcessor')
    if visualizer := config.get('visualizer'):
        check_component(visualizer, 'visualizer', registry.VISUALIZERS, 'Visualizer')
        for key, backend in _enumerate(visualizer.get('vis_backends'), 'visualizer.vis_backends'):
            check_component(backend, key, registry.VISBACKENDS)


def _enumerate(value: Any, key: str) -> list[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        return [(f'{key}.{index}', item) for index, item in enumerate(value)]
    return [] if value is None else [(key, value)]


def _enumerate_schedulers(value: Any, key: str) -> list[tuple[str, Any]]:
    is_per_optimizer = isinstance(value, Mapping) and all(
        isinstance(item, Mapping | list) for item in value.values()
    )
    if not is_per_optimizer:
        return _enumerate(value, key)
    return [pair for name in value for pair in _enumerate(value[name], f'{key}.{name}')]


def _check_model_part(part: Any, key: str) -> Callable | None:
    name = key.rpartition('.')[2]
    default_type, builder_keys = _MODEL_PARTS.get(name), _BUILDER_KEYS.get(name, ())
    target = check_component(part, key, registry.MODELS, default_type, builder_keys)
    if target and is_library_code(target):
        for child_name, child in part.items():
            if child_name == 'init_cfg':
                _check_initializers(child, f'{key}.init_cfg')
            elif child_name in _MODEL_PARTS and (child is not None or child_name == 'generator'):
                _check_model_part(child, f'{key}.{child_name}')
    return target


def _check_initializers(init_cfg: Any, key: str) -> None:
    """Check only the types: several of MMagic's networks define their own initializer names."""
    annotations = {'layer': str | list | None, 'type': str}
    for item_key, item in _enumerate(init_cfg, key):
        check_options(item, annotations, item_key, is_open=True)
        check_spelling(item, annotations, item_key)


def _check_model(model: Mapping[str, Any]) -> None:
    model_class = _check_model_part(model, 'model')
    if not (isinstance(model_class, type) and is_library_code(model_class)):
        return
    if not issubclass(model_class, BaseGAN) or 'singan' in model_class.__module__:
        raise InputError(
            f'model.type={model_class.__name__!r} is not supported: mmgdpp trains unconditional '
            "and class-conditional GANs and its VAE. Train this model with MMEngine's Runner."
        )
    if model.get('loss_config') and not issubclass(model_class, LDGAN):  # It checks its own.
        names = (cls.__name__ for cls in model_class.__mro__)
        annotations = next(filter(None, map(schema.LOSS_CONFIGS.get, names)), {})
        check_options(model['loss_config'], annotations, 'model.loss_config')


def _check_hooks(config: Mapping[str, Any]) -> None:
    default_hooks = config.get('default_hooks') or {}
    hooks = _enumerate(config.get('custom_hooks'), 'custom_hooks')
    for name, hook in default_hooks.items():
        is_incomplete = not hook or (isinstance(hook, Mapping) and 'type' not in hook)
        other_names = {*schema.HOOK_NAMES, *default_hooks} - {name}
        is_misspelled = name not in schema.HOOK_NAMES and get_close_matches(
            name, other_names, 1, 0.7
        )
        if is_incomplete and is_misspelled:
            raise_unknown_key(f'default_hooks.{name}', other_names)
        if hook is not None and hook is not False:
            hooks.append((f'default_hooks.{name}', hook))
    for key, hook in hooks:
        check_component(hook, key, registry.HOOKS, None, _BUILDER_KEYS['hook'])


def _check_stage(config: Mapping[str, Any], stage: str) -> None:
    if (loop := config.get(f'{stage}_cfg')) is not None:
        default_type = 'ResumableLoop' if stage == 'train' else f'{stage.title()}Loop'
        if loop.get('type') == 'IterBasedTrainLoop':  # Resolution replaces it.
            loop = {**loop, 'type': default_type}
        if loop.get('by_epoch') is not True:  # Resolution rejects training by epoch.
            check_component(
                loop, f'{stage}_cfg', registry.LOOPS, default_type, _BUILDER_KEYS['loop']
            )
            if loop.get('by_epoch') not in (None, False):
                raise InputError(f'{stage}_cfg.by_epoch must be False, got {loop["by_epoch"]!r}.')
    for key, dataloader in _enumerate(config.get(f'{stage}_dataloader'), f'{stage}_dataloader'):
        if isinstance(dataloader, Mapping):
            annotations = {**read_signature(DataLoader).annotations, **schema.DATALOADER}
            check_options(dataloader, annotations, key)
            check_component(dataloader.get('dataset'), f'{key}.dataset', registry.DATASETS)
            check_component(dataloader.get('sampler'), f'{key}.sampler', registry.DATA_SAMPLERS)
    for key, evaluator in _enumerate(config.get(f'{stage}_evaluator'), f'{stage}_evaluator'):
        if not isinstance(evaluator, Mapping) or 'metrics' in evaluator:
            check_component(evaluator, key, registry.EVALUATORS, 'Evaluator')
        if isinstance(evaluator, Mapping):
            for metric_key, metric in _enumerate(evaluator.get('metrics'), f'{key}.metrics'):
                check_component(metric, metric_key, registry.METRICS)


def _check_optimizers(optim_wrapper: Mapping[str, Any], model: Mapping[str, Any]) -> None:
    wrappers = {'optim_wrapper': optim_wrapper} if optim_wrapper else {}
    constructor = str(optim_wrapper.get('constructor'))
    if wrappers and 'optimizer' not in optim_wrapper:
        if constructor.endswith(('MultiOptimWrapperConstructor', 'PGGANOptimWrapperConstructor')):
            wrappers = _get_network_wrappers(optim_wrapper, model)
        elif 'constructor' not in optim_wrapper:
            raise InputError('optim_wrapper needs the key optimizer or constructor.')
        elif registry.OPTIM_WRAPPER_CONSTRUCTORS.get(constructor):
            return  # A custom constructor defines its own keys.
        else:
            raise InputError(f'optim_wrapper.constructor={constructor!r} is not registered.')
    for key, wrapper in wrappers.items():
        is_plain = (
            isinstance(wrapper, Mapping) and wrapper.get('type', 'OptimWrapper') == 'OptimWrapper'
        )
        wrapper = {**wrapper, 'type': 'GuardedOptimWrapper'} if is_plain else wrapper
        builder_keys = (*_BUILDER_KEYS['optim_wrapper'], 'optimizer')
        if check_component(wrapper, key, registry.OPTIM_WRAPPERS, None, builder_keys):
            check_component(wrapper.get('optimizer'), f'{key}.optimizer', registry.OPTIMIZERS)


def _get_network_wrappers(optim_wrapper: Mapping[str, Any], model: Mapping[str, Any]) -> dict:
    wrappers = {}
    for name, wrapper in optim_wrapper.items():
        if name in ('_scope_', 'constructor', 'lr_schedule', 'reset_optim_for_new_scale'):
            continue
        has_type = get_nested(wrapper, 'optimizer.type') is not None
        if name not in model and not has_type:
            raise_unknown_key(f'optim_wrapper.{name}', optim_wrapper.keys() - {name})
        wrappers[f'optim_wrapper.{name}'] = wrapper
    return wrappers
