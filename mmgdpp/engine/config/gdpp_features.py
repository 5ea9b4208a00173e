"""Resolve ``GDPPHook(features='auto')`` from the rest of the config."""

from collections.abc import Iterator, Mapping
from typing import Any

from mmagic.registry import DATASETS, MODELS

from mmgdpp.datasets import BatchDataset
from mmgdpp.models import VAE, PointPreprocessor
from mmgdpp.models.archs import ProjectedDiscriminator
from mmgdpp.utils.components import find_class, has_subclass_type
from mmgdpp.utils.nested import get_nested

DEFAULT_NETWORK = 'resnet18.tv_in1k'
_MIN_INPUT_SIZE, _MAX_INPUT_SIZE = 64, 256
_MIN_INPUT_SIZE_OF_STAGE_4 = 128  # Below that, its map has too few positions.
# Beside a loss that already describes the images well: a VAE's, or that of projected critics.
_LOW_RATIO = 3
# The options that apply to any features. Every other one is of the model's own.
_COMMON_OPTIONS = frozenset(
    ['_scope_', 'distributed', 'features', 'pretrained', 'priority', 'ratio', 'type', 'weight']
)
_SIZE_OPTIONS = ('output_scale', 'out_scale', 'out_size', 'size')


def choose_features(hook: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the hook's ``features`` and ``pretrained`` options in place of ``'auto'``.

    Args:
        hook: The options that the user gave the hook. Those in ``pretrained`` are kept.
        config: The whole config, with its references applied.
    """
    model, pretrained = config['model'], dict(hook.get('pretrained') or {})
    has_own_options = bool(hook.keys() - _COMMON_OPTIONS)
    has_fixed_weight = hook.get('weight', 'auto') != 'auto'  # It suits one term's scale only.
    if not pretrained and (has_own_options or has_fixed_weight or not _has_photographs(config)):
        return {'features': 'discriminator'}
    is_shared = has_subclass_type(model.get('discriminator'), MODELS, ProjectedDiscriminator)
    has_weight = has_fixed_weight or 'ratio' in hook or pretrained.keys() & {'ratio', 'weight'}
    if (is_shared or has_subclass_type(model, MODELS, VAE)) and not has_weight:
        pretrained['ratio'] = _LOW_RATIO
    if not is_shared:
        input_size = min(max(_find_image_side(model), _MIN_INPUT_SIZE), _MAX_INPUT_SIZE)
        has_stage_4 = pretrained.setdefault('input_size', input_size) >= _MIN_INPUT_SIZE_OF_STAGE_4
        pretrained.setdefault('stages', (1, 2, 3, 4) if has_stage_4 else (1, 2, 3))
    network = 'shared' if is_shared else DEFAULT_NETWORK
    features = ['discriminator', network] if has_own_options else network
    return {'features': features, 'pretrained': pretrained}


def resolve_features(config: dict) -> None:
    """Store the choice of each hook that leaves its ``features`` open, in place."""
    for hook in _iter_gdpp_hooks(config):
        if hook.get('features', 'auto') == 'auto':
            hook.update(choose_features(hook, config))


def add_stored_features(stored_config: dict) -> None:
    """Name the features of a stored config that has none, as up to release 0.5, in place."""
    for hook in _iter_gdpp_hooks(stored_config):
        hook.setdefault('features', 'discriminator')


def keep_stored_features(config: Mapping[str, Any], stored_config: Mapping[str, Any]) -> None:
    """In a resolved config, undo the choice for a resumed run that predates it, in place."""
    for hook, stored in zip(
        _iter_gdpp_hooks(config), _iter_gdpp_hooks(stored_config), strict=False
    ):
        if (
            'features' not in stored
            and hook['features'] == choose_features(stored, config)['features']
        ):
            hook.pop('pretrained', None)
            hook.update(stored, features='discriminator')


def _iter_gdpp_hooks(config: Mapping[str, Any]) -> Iterator[dict]:
    hooks = [*(config.get('default_hooks') or {}).values(), *(config.get('custom_hooks') or ())]
    return (hook for hook in hooks if isinstance(hook, dict) and hook.get('type') == 'GDPPHook')


def _has_photographs(config: Mapping[str, Any]) -> bool:
    if has_subclass_type(get_nested(config, 'model.data_preprocessor'), MODELS, PointPreprocessor):
        return False
    channels = get_nested(config, 'model.generator.out_channels', 3)
    dataset = get_nested(config, 'train_dataloader.dataset')
    if has_subclass_type(dataset, DATASETS, BatchDataset):
        return find_class(dataset, DATASETS).has_photographs and channels in (1, 3)
    return channels == 3  # MMagic's gray GAN configs are those of MNIST.


def _find_image_side(model: Mapping[str, Any]) -> int:
    sizes = (get_nested(model, f'generator.{name}') for name in _SIZE_OPTIONS)
    size = next(filter(None, sizes), _MIN_INPUT_SIZE)
    return max(size) if isinstance(size, list | tuple) else size
