"""Check the ``optim_wrapper`` and ``param_scheduler`` entries of a config."""

from collections.abc import Mapping
from typing import Any

from mmagic import registry

from mmgdpp.core.constraints import NonNegativeFloat
from mmgdpp.engine.config import schema
from mmgdpp.engine.config.options import (
    check_component,
    check_options,
    list_entries,
    raise_unknown_key,
)
from mmgdpp.engine.config.signatures import get_default_value, read_signature
from mmgdpp.errors import InputError
from mmgdpp.utils.nested import flatten_config, get_nested

_MULTI_CONSTRUCTOR = 'MultiOptimWrapperConstructor'
_PGGAN_CONSTRUCTOR = 'PGGANOptimWrapperConstructor'
_PGGAN_KEYS = ('lr_schedule', 'reset_optim_for_new_scale')
# The keys of PGGAN's ``lr_schedule``. One schedule serves every image size.
_SCALES = {str(2**exponent): NonNegativeFloat for exponent in range(2, 14)}


def check_optimization(config: Mapping[str, Any]) -> None:
    """Check the optimizers and their schedulers.

    Raises:
        InputError: If an option is invalid or would have no effect.
    """
    optim_wrapper = config.get('optim_wrapper') or {}
    constructor = str(optim_wrapper.get('constructor')).rpartition('.')[2]
    names = []
    if 'optimizer' in optim_wrapper:
        _check_wrapper(optim_wrapper, 'optim_wrapper')
    elif constructor in (_MULTI_CONSTRUCTOR, _PGGAN_CONSTRUCTOR):
        other_keys = ('_scope_', 'constructor', *_PGGAN_KEYS * (constructor == _PGGAN_CONSTRUCTOR))
        names = [name for name in optim_wrapper if name not in other_keys]
        for name in names:
            if name not in config['model'] and not get_nested(
                optim_wrapper[name], 'optimizer.type'
            ):
                raise_unknown_key(f'optim_wrapper.{name}', optim_wrapper.keys() - {name})
            _check_wrapper(optim_wrapper[name], f'optim_wrapper.{name}')
    elif optim_wrapper and 'constructor' not in optim_wrapper:
        raise InputError('optim_wrapper needs the key optimizer or constructor.')
    elif optim_wrapper and not registry.OPTIM_WRAPPER_CONSTRUCTORS.get(
        str(optim_wrapper['constructor'])
    ):
        raise InputError(f'optim_wrapper.constructor={constructor!r} is not registered.')
    if constructor == _PGGAN_CONSTRUCTOR:
        _check_scale_optimizers(optim_wrapper, names)
    _check_schedulers(config.get('param_scheduler'), names * (constructor == _MULTI_CONSTRUCTOR))


def _check_wrapper(wrapper: Any, key: str) -> None:
    if isinstance(wrapper, Mapping) and wrapper.get('type', 'OptimWrapper') == 'OptimWrapper':
        wrapper = {**wrapper, 'type': 'GuardedOptimWrapper'}
    builder_keys = ('constructor', 'modules', 'optimizer', 'paramwise_cfg')
    if not check_component(wrapper, key, registry.OPTIM_WRAPPERS, None, builder_keys):
        return
    optimizer = wrapper.get('optimizer')
    optimizer_class = check_component(optimizer, f'{key}.optimizer', registry.OPTIMIZERS)
    check_options(wrapper.get('clip_grad') or {}, schema.CLIP_GRAD, f'{key}.clip_grad')
    if optimizer_class and (options := wrapper.get('paramwise_cfg')):
        key = f'{key}.paramwise_cfg'
        check_options(options, schema.PARAMWISE, key)
        annotations = {**read_signature(optimizer_class).annotations, **schema.CUSTOM_KEY}
        for name, entry in options.get('custom_keys', {}).items():
            check_options(entry, annotations, f'{key}.custom_keys.{name}')
        for name in flatten_config(options, key):
            if name.endswith('decay_mult') and optimizer.get('weight_decay') is None:
                raise InputError(f"{name} multiplies the optimizer's weight_decay. Set that too.")


def _check_scale_optimizers(optim_wrapper: Mapping[str, Any], names: list[str]) -> None:
    """Check the options of PGGAN's constructor, which builds optimizers for each scale."""
    schedules = optim_wrapper.get('lr_schedule', {})
    check_options(schedules, dict.fromkeys(names, dict), 'optim_wrapper.lr_schedule')
    for name in names:
        check_options(schedules.get(name, {}), _SCALES, f'optim_wrapper.lr_schedule.{name}')
        if not optim_wrapper.get('reset_optim_for_new_scale', True):
            continue
        if name not in schedules:
            raise InputError(
                f'optim_wrapper.lr_schedule.{name} must be a dict, which may be empty.'
            )
        if 'paramwise_cfg' in optim_wrapper[name]:
            raise InputError(
                f'optim_wrapper.{name}.paramwise_cfg requires '
                "optim_wrapper.reset_optim_for_new_scale=False in MMagic's PGGAN constructor."
            )


def _check_schedulers(schedulers: Any, optimizer_names: list[str]) -> None:
    entries = list_entries(schedulers, 'param_scheduler')
    if isinstance(schedulers, Mapping) and all(
        isinstance(item, Mapping | list) for item in schedulers.values()
    ):
        if schedulers and optimizer_names and schedulers.keys() != set(optimizer_names):
            raise InputError(
                f'param_scheduler needs a type, or exactly the keys {", ".join(optimizer_names)}; '
                f'got {", ".join(schedulers)}.'
            )
        entries = [
            e for n in schedulers for e in list_entries(schedulers[n], f'param_scheduler.{n}')
        ]
    for key, scheduler in entries:
        builder_keys = ['convert_to_iter_based']
        cls = check_component(scheduler, key, registry.PARAM_SCHEDULERS, None, builder_keys)
        if not isinstance(cls, type) or scheduler.get('convert_to_iter_based'):
            continue
        if scheduler.get('by_epoch', get_default_value(cls, 'by_epoch')):
            raise InputError(
                f'{key} counts epochs, so it would never advance: training counts steps. Set '
                f'{key}.by_epoch=False, with begin and end in steps.'
            )
