"""Turn a config as written into the config that ``GenerativeRunner`` builds, dumps and stores."""

import copy
from collections.abc import Iterator

import torch
from mmagic import registry
from mmengine import Config, Registry
from mmengine.device import get_device

from mmgdpp.compat.deferred_imports import find_registered_names
from mmgdpp.engine.config.gdpp_features import resolve_features
from mmgdpp.engine.config.schema import IGNORED_KEYS
from mmgdpp.engine.config.validation import validate_config
from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import apply_linked_settings
from mmgdpp.utils.nested import iter_dicts

AMP_DTYPES = {'bf16': torch.bfloat16, 'fp16': torch.float16}

_DEFAULT_HOOKS = {
    'runtime_info': {'type': 'RuntimeInfoHook'},
    'timer': {'type': 'IterTimerHook'},
    'sampler_seed': None,
    'logger': {'type': 'LoggerHook'},
    'param_scheduler': {'type': 'ParamSchedulerHook'},
    'snapshot': {'type': 'SnapshotHook'},
    'constant_samples': {'type': 'ConstantSamplesHook'},
    'checkpoint': {'type': 'CheckpointHook', 'interval': 1000},
}
# Upstream hooks and their replacements, which take the same options. None: the loop does its job.
_HOOK_REPLACEMENTS = {
    'CheckpointHook': 'AtomicCheckpointHook',
    'IterTimerHook': 'EvaluationTimerHook',
    'LoggerHook': 'ProgressHook',
    'PGGANFetchDataHook': None,
    'RuntimeInfoHook': 'StepInfoHook',
}


def resolve_config(cfg: Config, validate: bool = True) -> Config:
    """Return the config that describes exactly what ``GenerativeRunner`` builds from ``cfg``.

    References to settings are assigned, keys that only MMEngine's Runner reads are dropped, and
    mmgdpp's loop, hooks, optimizer wrapper and preprocessor replace the upstream ones. No file is
    read or written, ``cfg`` is not modified, and resolving the result again changes nothing.

    Args:
        cfg: The config as written.
        validate: Whether to check its keys and values, which imports the classes that it names.

    Raises:
        InputError: If a setting is invalid or unsupported.
    """
    values = copy.deepcopy(cfg.to_dict())
    for component in iter_dicts(values):
        component.pop('_delete_', None)  # MMEngine leaves it in a dict that replaced nothing.
        if 'type' in component:
            component['type'] = _normalize_type(component['type'])
    apply_linked_settings(values)
    if validate:
        validate_config(values)
    for key in IGNORED_KEYS:
        parent_key, _, name = key.rpartition('.')
        ((values.get(parent_key) or {}) if parent_key else values).pop(name, None)
    _resolve_model(values)
    _resolve_hooks(values)
    resolve_features(values)
    _resolve_stages(values)
    _resolve_optimizers(values)
    values['runner_type'] = 'GenerativeRunner'
    return Config(values, filename=cfg.filename, format_python_code=False)


def iter_dataset_configs(
    cfg: Config, stages: tuple[str, ...] = ('train', 'val', 'test')
) -> Iterator[dict]:
    """Yield the config of each stage's dataset, from inside any dataset wrappers."""
    for stage in stages:
        loaders = cfg.get(f'{stage}_dataloader') or []
        for loader in loaders if isinstance(loaders, list) else [loaders]:
            dataset = loader['dataset']
            while 'dataset' in dataset:
                dataset = dataset['dataset']
            yield dataset


def set_data_root(cfg: Config, path: str) -> None:
    """Point every dataset of ``cfg`` at ``path``, in place.

    Raises:
        InputError: If a dataset reads no files.
    """
    for dataset in iter_dataset_configs(cfg):
        if 'data_roots' in dataset:
            dataset['data_roots'] = {max(dataset['data_roots'], key=int): path}
        elif 'data_root' in dataset:
            dataset['data_root'] = path
        else:
            raise InputError(
                f'The dataset {dataset["type"]} reads no directory, so `data` does not apply. '
                'For your own images, use one of the *_folder.py configs.'
            )


def _normalize_type(kind: object) -> object:
    """Return the registered name of a type given as a class, an import path or with a scope."""
    path = f'{kind.__module__}.{kind.__qualname__}' if isinstance(kind, type) else kind
    if not isinstance(path, str) or '<locals>' in path:
        return kind
    package, name = path.partition('.')[0], path.rpartition('.')[2]
    if package == 'mmengine':
        is_replaced = name.endswith(('TrainLoop', 'OptimWrapper')) or name in _HOOK_REPLACEMENTS
        return name if is_replaced else path
    return name if package in ('mmagic', 'mmgdpp') and _is_registered(name) else path


def _is_registered(name: str) -> bool:
    registries = (value for value in vars(registry).values() if isinstance(value, Registry))
    return (
        name in _HOOK_REPLACEMENTS
        or name in find_registered_names('MODELS')
        or name in find_registered_names('METRICS')
        or any(name in node.module_dict for node in registries)
    )


def _resolve_model(values: dict) -> None:
    preprocessor = values['model'].get('data_preprocessor')
    if isinstance(preprocessor, dict) and preprocessor.get('type') == 'DataPreprocessor':
        preprocessor['type'] = 'BatchPreprocessor'
    if values.get('compile') and values.get('reuse_fakes'):
        # Compiled, both networks share one graph, which the discriminator's update would free.
        values['reuse_fakes'] = False


def _resolve_hooks(values: dict) -> None:
    default_hooks = copy.deepcopy(_DEFAULT_HOOKS) | (values.get('default_hooks') or {})
    values['default_hooks'] = {name: _replace_hook(hook) for name, hook in default_hooks.items()}
    if values.get('custom_hooks'):
        values['custom_hooks'] = list(filter(None, map(_replace_hook, values['custom_hooks'])))


def _replace_hook(hook: object) -> object:
    if not isinstance(hook, dict) or 'type' not in hook:
        return None if hook is False else hook
    kind = _HOOK_REPLACEMENTS.get(hook['type'], hook['type'])
    return kind and {**hook, 'type': kind}


def _resolve_stages(values: dict) -> None:
    if loop := values.get('train_cfg'):
        kind = loop.get('type', 'ResumableLoop')
        if loop.pop('by_epoch', False) or kind not in ('IterBasedTrainLoop', 'ResumableLoop'):
            raise InputError('train_cfg must count steps: use dict(by_epoch=False, max_iters=N).')
        loop.pop('_scope_', None)
        loop['type'] = 'ResumableLoop'
        if loop.get('val_interval') == 0:
            del loop['val_interval']
            values['val_cfg'] = None
    for stage in ('val', 'test'):  # MMEngine requires all three keys of a stage, or none.
        keys = [f'{stage}_{part}' for part in ('cfg', 'dataloader', 'evaluator')]
        if not all(values.get(key) is not None for key in keys):
            values.update(dict.fromkeys(keys))


def _resolve_optimizers(values: dict) -> None:
    for scheduler in iter_dicts(values.get('param_scheduler')):
        if scheduler.get('type') == 'FinalDecayLR':
            scheduler.setdefault('by_epoch', False)  # MMEngine derives the default end from it.
    wrappers = [part for part in iter_dicts(values.get('optim_wrapper')) if 'optimizer' in part]
    amp = values.get('amp')
    for wrapper in wrappers:
        if wrapper.get('type') == 'AmpOptimWrapper':
            amp = 'bf16' if 'bfloat16' in str(wrapper.pop('dtype', None)) else 'fp16'
    if amp is True:
        has_bf16 = get_device() != 'cuda' or torch.cuda.is_bf16_supported(including_emulation=False)
        amp = 'bf16' if has_bf16 else 'fp16'
    if amp:
        values['amp'] = amp
    for wrapper in wrappers:
        kind = wrapper.get('type', 'OptimWrapper')
        if kind in ('OptimWrapper', 'AmpOptimWrapper'):
            wrapper['type'] = 'GuardedOptimWrapper'
        elif not issubclass(registry.OPTIM_WRAPPERS.get(kind) or object, GuardedOptimWrapper):
            raise InputError(f'optim_wrapper: {kind} must be a subclass of GuardedOptimWrapper.')
        wrapper['loss_scale'] = amp == 'fp16'
        optimizer = wrapper['optimizer']
        if isinstance(optimizer, dict) and 'betas' in optimizer:
            # MMagic's configs have betas=(0, 0.99), which torch rejects as mixed types.
            optimizer['betas'] = tuple(map(float, optimizer['betas']))
