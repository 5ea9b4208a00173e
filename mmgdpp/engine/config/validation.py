"""Check a config's keys, value types and ranges before anything is built from it."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from mmagic import registry
from torch.utils.data import DataLoader

from mmgdpp.core.gdpp.pretrained_kernel import list_pretrained_options
from mmgdpp.engine.config import schema
from mmgdpp.engine.config.model_validation import check_model
from mmgdpp.engine.config.optimizer_validation import check_optimization
from mmgdpp.engine.config.options import (
    check_component,
    check_options,
    check_spelling,
    list_entries,
    raise_unknown_key,
)
from mmgdpp.engine.config.signatures import read_signature
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import list_settings
from mmgdpp.utils.nested import get_nested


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
    for stage in schema.STAGES:
        _check_stage(config, stage)
    check_model(config['model'], get_nested(config, 'train_dataloader.dataset', {}))
    _check_hooks(config)
    check_optimization(config)
    if config.get('log_processor'):
        processors = registry.LOG_PROCESSORS
        check_component(config['log_processor'], 'log_processor', processors, 'LogProcessor')
    if visualizer := config.get('visualizer'):
        check_component(visualizer, 'visualizer', registry.VISUALIZERS, 'Visualizer')
        for key, backend in list_entries(visualizer.get('vis_backends'), 'visualizer.vis_backends'):
            check_component(backend, key, registry.VISBACKENDS)


def _check_hooks(config: Mapping[str, Any]) -> None:
    default_hooks = config.get('default_hooks') or {}
    hooks = list_entries(config.get('custom_hooks'), 'custom_hooks')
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
        check_component(hook, key, registry.HOOKS, None, ['priority'])
        if isinstance(hook, Mapping) and hook.get('type') == 'GDPPHook':
            check_spelling(hook, ['features', 'pretrained', 'type'], key)
            valid_options = dict.fromkeys(list_pretrained_options(), Any)
            check_options(hook.get('pretrained') or {}, valid_options, f'{key}.pretrained')


def _check_stage(config: Mapping[str, Any], stage: str) -> None:
    if (loop := config.get(f'{stage}_cfg')) is not None:
        default_type = 'ResumableLoop' if stage == 'train' else f'{stage.title()}Loop'
        if loop.get('type') == 'IterBasedTrainLoop':  # Resolution replaces it.
            loop = {**loop, 'type': default_type}
        if loop.get('by_epoch') is not True:  # Resolution rejects training by epoch.
            check_component(loop, f'{stage}_cfg', registry.LOOPS, default_type, ['by_epoch'])
            if loop.get('by_epoch') not in (None, False):
                raise InputError(f'{stage}_cfg.by_epoch must be False, got {loop["by_epoch"]!r}.')
    for key, dataloader in list_entries(config.get(f'{stage}_dataloader'), f'{stage}_dataloader'):
        if isinstance(dataloader, Mapping):
            annotations = {**read_signature(DataLoader).annotations, **schema.DATALOADER}
            check_options(dataloader, annotations, key)
            check_component(dataloader.get('dataset'), f'{key}.dataset', registry.DATASETS)
            check_component(dataloader.get('sampler'), f'{key}.sampler', registry.DATA_SAMPLERS)
    for key, evaluator in list_entries(config.get(f'{stage}_evaluator'), f'{stage}_evaluator'):
        if not isinstance(evaluator, Mapping) or 'metrics' in evaluator:
            check_component(evaluator, key, registry.EVALUATORS, 'Evaluator')
        if isinstance(evaluator, Mapping):
            for metric_key, metric in list_entries(evaluator.get('metrics'), f'{key}.metrics'):
                check_component(metric, metric_key, registry.METRICS)
