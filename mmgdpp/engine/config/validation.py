"""Check a config's keys, value types and ranges before anything is built from it."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NoReturn

import torch.nn.functional as F
from mmagic import registry
from mmagic.models.base_models import BaseGAN, ExponentialMovingAverage
from mmcv.cnn import ConvModule
from mmengine import Registry
from mmengine.hooks import CheckpointHook
from torch.utils.data import DataLoader

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.engine.config import schema
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import list_settings
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.signatures import KIND_NAMES, Signature, get_kind, read_signature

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
    _check_model_kind(_check_model_part(config['model'], 'model'))
    _check_hooks(config)
    for stage in schema.STAGES:
        _check_stage(config, stage)
    _check_optimizers(config.get('optim_wrapper') or {}, config['model'])
    for key, scheduler in _enumerate_schedulers(config.get('param_scheduler'), 'param_scheduler'):
        _check_component(scheduler, key, registry.PARAM_SCHEDULERS)
    if config.get('log_processor'):
        processors = registry.LOG_PROCESSORS
        _check_component(config['log_processor'], 'log_processor', processors, 'LogProcessor')
    if visualizer := config.get('visualizer'):
        _check_component(visualizer, 'visualizer', registry.VISUALIZERS, 'Visualizer')
        for key, backend in _enumerate(visualizer.get('vis_backends'), 'visualizer.vis_backends'):
            _check_component(backend, key, registry.VISBACKENDS)


def validate_top_level(config: Mapping[str, Any]) -> None:
    """Check the part of ``validate_config`` that needs no registered class."""
    known = {key: value for key, value in config.items() if key in schema.TOP_LEVEL.kinds}
    _check_options(known, schema.TOP_LEVEL, '')
    for key, signature in schema.SECTIONS.items():
        _check_options(config.get(key) or {}, signature, key)
    if 'size' in config and list_settings(config) == {'width'}:
        raise InputError(schema.FIXED_SIZE_MESSAGE)


def raise_unknown_key(dotted_key: str, valid_keys: Iterable[str], hint: str = '') -> NoReturn:
    """Raise an ``InputError`` for a key that nothing reads, naming the nearest valid sibling."""
    parent, separator, name = dotted_key.rpartition('.')
    choices = sorted(valid_keys)
    if nearest := get_close_matches(name, choices, 1):
        hint = f'Did you mean {parent}{separator}{nearest[0]}?'
    hint = hint or f'Valid keys: {", ".join(choices)}.'
    raise InputError(
        f'Nothing reads the config key {dotted_key}. {hint} Correct or remove that key.'
    )


def _check_options(
    options: Mapping, signature: Signature, parent: str, builder_keys: Iterable[str] = ()
) -> None:
    for name, value in options.items():
        key = f'{parent}.{name}' if parent else name
        if name in (*builder_keys, '_delete_', '_scope_'):
            continue
        if name == 'head' and name not in signature.kinds and not signature.is_open:
            raise InputError(f"{key} applies only to a GAN with model.type='LDGAN'.")
        if name not in signature.kinds and not signature.is_open:
            raise_unknown_key(key, signature.kinds)
        if value is None and name not in schema.REQUIRED_KEYS | signature.non_null_names:
            continue
        kinds, kind = signature.kinds.get(name), get_kind(value)
        requirement, is_in_range = schema.RANGES.get(name, ('', None))
        is_scalar_key = not (kinds and kind in kinds and kind is list and name != 'betas')
        if is_in_range and is_scalar_key and not is_in_range(value):
            raise InputError(f'{key} must be {requirement}, got {value!r}.')
        if value is None or (kinds and kind and kind not in kinds):
            expected = [KIND_NAMES[k] for k in KIND_NAMES if k in (kinds or ())] or ['set']
            raise InputError(f'{key} must be {" or ".join(expected)}, got {value!r}.')


def _check_component(
    component: Any,
    key: str,
    node: Registry,
    default_type: str | Callable | None = None,
    builder_keys: Iterable[str] = (),
) -> Callable | None:
    """Check one ``dict(type=..., ...)`` and return its class. Built objects are not checked."""
    if get_kind(component) is None and component is not None:
        return None
    if not isinstance(component, Mapping):
        raise InputError(f'{key} must be a dict with a type, got {component!r}.')
    kind = component.get('type', default_type)
    if not (isinstance(kind, str) or callable(kind)):
        if near := get_close_matches('type', map(str, component.keys() - {'type'}), 1, 0.7):
            raise_unknown_key(f'{key}.{near[0]}', ['type'])
        raise InputError(f'{key}.type must name a registered class, got {kind!r}.')
    try:
        target = node.get(kind) if isinstance(kind, str) else kind
    except ImportError as error:
        raise InputError(f'{key}.type={kind!r} cannot be imported: {error}') from error
    if not callable(target):
        nearest = get_close_matches(str(kind), [*node.module_dict, *node.root.module_dict], 1)
        raise InputError(
            f'{key}.type={kind!r} is not registered. Check the spelling'
            f'{f" (the nearest is {nearest[0]})" if nearest else ""}, or add the module that '
            "defines it to the config's custom_imports."
        )
    _check_options(component, read_signature(target), key, ('type', *builder_keys))
    return target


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
    target = _check_component(part, key, registry.MODELS, default_type, builder_keys)
    if target and getattr(target, '__module__', '').startswith(('mmagic.', 'mmgdpp.')):
        for child_name, child in part.items():
            if child_name == 'init_cfg':
                _check_initializers(child, f'{key}.init_cfg')
            elif child_name in _MODEL_PARTS and child is not None:
                _check_model_part(child, f'{key}.{child_name}')
    return target


def _check_initializers(init_cfg: Any, key: str) -> None:
    """Check only the types: several of MMagic's networks define their own initializer names."""
    signature = schema.build_signature(layer=(str, list), type=str)
    for item_key, item in _enumerate(init_cfg, key):
        if not isinstance(item, Mapping):
            raise InputError(f'{item_key} must be a dict with a type, got {item!r}.')
        _check_options(item, Signature(signature.kinds, is_open=True), item_key)


def _check_model_kind(model_class: Callable | None) -> None:
    if not (isinstance(model_class, type) and model_class.__module__.startswith('mmagic.')):
        return
    if not issubclass(model_class, BaseGAN) or 'singan' in model_class.__module__:
        raise InputError(
            f'model.type={model_class.__name__!r} is not supported: mmgdpp trains unconditional '
            "and class-conditional GANs and its VAE. Train this model with MMEngine's Runner."
        )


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
        hook_class = _check_component(hook, key, registry.HOOKS, None, _BUILDER_KEYS['hook'])
        interval = hook.get('interval') if hook_class else None
        allows_no_interval = isinstance(hook_class, type) and issubclass(hook_class, CheckpointHook)
        if isinstance(interval, int) and interval < 1 and not allows_no_interval:
            raise InputError(f'{key}.interval must be an integer >= 1, got {interval}.')


def _check_stage(config: Mapping[str, Any], stage: str) -> None:
    if (loop := config.get(f'{stage}_cfg')) is not None:
        default_type = 'ResumableLoop' if stage == 'train' else f'{stage.title()}Loop'
        if loop.get('type') == 'IterBasedTrainLoop':  # Resolution replaces it.
            loop = {**loop, 'type': default_type}
        if loop.get('by_epoch') is not True:  # Resolution rejects training by epoch.
            _check_component(
                loop, f'{stage}_cfg', registry.LOOPS, default_type, _BUILDER_KEYS['loop']
            )
            if loop.get('by_epoch') not in (None, False):
                raise InputError(f'{stage}_cfg.by_epoch must be False, got {loop["by_epoch"]!r}.')
    for key, dataloader in _enumerate(config.get(f'{stage}_dataloader'), f'{stage}_dataloader'):
        if isinstance(dataloader, Mapping):
            kinds = read_signature(DataLoader).kinds | dict.fromkeys(
                (
                    'batch_sampler',
                    'collate_fn',
                    'dataset',
                    'num_batch_per_epoch',
                    'sampler',
                    'worker_init_fn',
                ),
                frozenset[type](),
            )
            _check_options(dataloader, Signature(kinds), key)
            _check_component(dataloader.get('dataset'), f'{key}.dataset', registry.DATASETS)
            _check_component(dataloader.get('sampler'), f'{key}.sampler', registry.DATA_SAMPLERS)
    for key, evaluator in _enumerate(config.get(f'{stage}_evaluator'), f'{stage}_evaluator'):
        if not isinstance(evaluator, Mapping) or 'metrics' in evaluator:
            _check_component(evaluator, key, registry.EVALUATORS, 'Evaluator')
        if isinstance(evaluator, Mapping):
            for metric_key, metric in _enumerate(evaluator.get('metrics'), f'{key}.metrics'):
                _check_component(metric, metric_key, registry.METRICS)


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
        if _check_component(wrapper, key, registry.OPTIM_WRAPPERS, None, builder_keys):
            _check_component(wrapper.get('optimizer'), f'{key}.optimizer', registry.OPTIMIZERS)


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
