"""Check that each name in the optimizers' config selects something. MMEngine ignores the others."""

import re
from collections.abc import Mapping

from torch import nn

from mmgdpp.errors import InputError

_MAX_LISTED_NAMES = 30


def check_optimizer_targets(config: Mapping, model: nn.Module) -> None:
    """Check ``custom_keys`` and ``modules`` of ``optim_wrapper`` against a model.

    Raises:
        InputError: If an entry matches no parameter or module.
    """
    if 'optimizer' in config:
        _check_modules(config.get('modules', ()), model, 'optim_wrapper.modules')
        _check_custom_keys(config, model, 'optim_wrapper')
    for name, wrapper in config.items():
        if isinstance(wrapper, Mapping) and 'optimizer' in wrapper:
            modules, key = wrapper.get('modules', name), f'optim_wrapper.{name}'
            _check_modules(modules, model, key)
            if isinstance(modules, str) and modules in model._modules:
                _check_custom_keys(wrapper, model.get_submodule(modules), key)


def _check_modules(patterns: str | list[str], model: nn.Module, key: str) -> None:
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not any(re.fullmatch(pattern, name) for name, _ in model.named_modules()):
            children = ', '.join(name for name, _ in model.named_children())
            raise InputError(f'{key}: {pattern!r} matches no module. The model has: {children}')


def _check_custom_keys(wrapper: Mapping, network: nn.Module, key: str) -> None:
    """MMEngine applies to each trainable parameter the longest entry that its name contains."""
    entries = sorted((wrapper.get('paramwise_cfg') or {}).get('custom_keys') or ())
    entries.sort(key=len, reverse=True)
    names = [name for name, parameter in network.named_parameters() if parameter.requires_grad]
    qualified_names = (name if '.' in name else f'.{name}' for name in names)
    used_entries = {next((e for e in entries if e in name), None) for name in qualified_names}
    if unused_entries := [entry for entry in entries if entry not in used_entries]:
        layers = list(dict.fromkeys(name.rpartition('.')[0] or name for name in names))
        raise InputError(
            f'{key}.paramwise_cfg.custom_keys: {unused_entries[0]!r} applies to no parameter. Each '
            'parameter takes the longest entry that is part of its name, relative to this '
            f'network. The layers are: {", ".join(layers[:_MAX_LISTED_NAMES])}'
            f'{", ..." if len(layers) > _MAX_LISTED_NAMES else ""}'
        )
