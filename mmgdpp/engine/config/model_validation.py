"""Check the ``model`` entry of a config: each part's options, and that the parts fit together."""

from collections.abc import Callable, Mapping
from typing import Any

import torch.nn.functional as F
from mmagic.models.base_models import BaseGAN, ExponentialMovingAverage
from mmagic.registry import MODELS
from mmcv.cnn import ConvModule

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.engine.config import schema
from mmgdpp.engine.config.options import (
    check_component,
    check_options,
    check_spelling,
    list_entries,
)
from mmgdpp.engine.config.signatures import get_default_value, is_library_code
from mmgdpp.errors import InputError
from mmgdpp.models.gans import LDGAN
from mmgdpp.utils.nested import get_nested

# The parts of a model that are built from ``MODELS``, and the class of each if it has no type.
_PARTS: dict[str, Callable | None] = {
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
_INITIALIZER = {'layer': str | list | None, 'type': str}
# The names under which a discriminator or encoder takes each option of the dataset.
_INPUT_NAMES = {
    'channels': ('img_channels', 'in_channel', 'in_channels'),
    'size': ('in_scale', 'in_size', 'input_scale'),
}


def check_model(model: Mapping[str, Any], dataset: Mapping[str, Any]) -> None:
    """Check the config of a model that is to be trained on the config ``dataset``.

    Raises:
        InputError: If an option is invalid, unsupported or contradicts another.
    """
    classes = _check_part(model, 'model')
    if not isinstance(model_class := classes.get('model'), type):
        return
    if not issubclass(model_class, BaseGAN) or 'singan' in model_class.__module__:
        raise InputError(
            f'model.type={model_class.__name__!r} is not supported: mmgdpp trains unconditional '
            "and class-conditional GANs and its VAE. Train this model with MMEngine's Runner."
        )
    if model.get('loss_config') and not issubclass(model_class, LDGAN):  # It checks its own.
        annotations = _get_class_entries(model_class, schema.LOSS_CONFIGS)
        check_options(model['loss_config'], annotations, 'model.loss_config')
    for key, cls in classes.items():
        if isinstance(cls, type):
            part = get_nested({'model': model}, key)
            _check_supported(part, cls, key)
            if key in ('model.discriminator', 'model.encoder'):
                _check_input_shape(part, key, dataset)
    _check_noise_sizes(model)


def _check_part(part: Any, key: str) -> dict[str, Callable]:
    """Check a part and its children. Return their classes by key, down to any of the user's."""
    name = key.rpartition('.')[2]
    builder_keys = ('start_iter',) if name == 'ema_config' else ()
    target = check_component(part, key, MODELS, _PARTS.get(name), builder_keys)
    if not (target and is_library_code(target)):
        return {}
    classes = {key: target}
    for child_name, child in part.items():
        if child_name == 'init_cfg':  # Several of MMagic's networks define their own types.
            for item_key, item in list_entries(child, f'{key}.init_cfg'):
                check_options(item, _INITIALIZER, item_key, is_open=True)
                check_spelling(item, _INITIALIZER, item_key)
        elif child_name in _PARTS and (child is not None or child_name == 'generator'):
            classes |= _check_part(child, f'{key}.{child_name}')
    return classes


def _get_class_entries(cls: type, table: Mapping[str, dict]) -> dict:
    return {k: v for base in cls.__mro__[::-1] for k, v in table.get(base.__name__, {}).items()}


def _check_supported(part: Mapping[str, Any], cls: type, key: str) -> None:
    for name, reason in _get_class_entries(cls, schema.UNSUPPORTED_OPTIONS).items():
        if name in part and part[name] != get_default_value(cls, name):
            raise InputError(f'{key}.{name} is not supported: {reason}. Remove that key.')


def _check_input_shape(network: Mapping[str, Any], key: str, dataset: Mapping[str, Any]) -> None:
    for option, names in _INPUT_NAMES.items():
        for name in network.keys() & names:
            actual, expected = network[name], get_nested(dataset, option)
            if not (isinstance(actual, int) and isinstance(expected, int)):
                continue
            # PGGAN may leave larger scales unused, and DCGAN scores patches of a larger image.
            spare_family = 'PGGAN' if actual > expected else 'DCGAN'
            is_exempt = option == 'size' and str(network['type']).startswith(spare_family)
            if actual != expected and not is_exempt:
                raise InputError(
                    f'{key}.{name} is {actual}, but train_dataloader.dataset.{option} is '
                    f'{expected}. Make them equal; if the config has a top-level {option}, set '
                    'only that.'
                )


def _check_noise_sizes(model: Mapping[str, Any]) -> None:
    keys = ['noise_size', 'generator.noise_size']
    if str(get_nested(model, 'generator.type')).endswith('StyleGAN2Generator'):
        keys.append('generator.style_channels')  # Its forward pass asserts that width.
    sizes = {key: size for key in keys if (size := get_nested(model, key))}
    if len(set(sizes.values())) > 1:
        settings = ' and '.join(f'model.{key}={size}' for key, size in sizes.items())
        raise InputError(f'{settings} each set the noise size. Make them equal.')
