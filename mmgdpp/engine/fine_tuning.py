"""Select the weights with which a new run starts from a checkpoint.

Only the networks carry over. Every other tensor describes the old run, and keeps its initial value:
the moving average's count, the growth and balancer state, and layers with ``is_run_state``.
"""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence

from torch import Tensor, nn

from mmgdpp.core.network_traits import get_traits
from mmgdpp.engine import class_weights
from mmgdpp.engine.class_weights import Classes
from mmgdpp.utils.checkpoint import remove_wrapper_prefixes
from mmgdpp.utils.run_settings import has_prefix

_AVERAGE = 'generator_ema'
_LDA_SUFFIX = '.lda.counts'
_MAX_LISTED_NAMES = 20

_Weights = MutableMapping[str, Tensor]


def prepare_fine_tuning(
    model: nn.Module, model_cfg: Mapping, checkpoint: dict, dataset_names: Sequence[str]
) -> list[str]:
    """Replace the checkpoint's ``state_dict`` by the initial state of a new run.

    Tensors that show that the checkpoint is of another network stay missing, unexpected or of the
    wrong shape, for ``load_weights`` to reject.

    Args:
        model: The initialized model of the new run.
        model_cfg: The config from which it was built.
        checkpoint: The result of ``read_checkpoint``.
        dataset_names: The class names of the new run's dataset.

    Returns:
        A sentence for each kind of weight that is newly initialized or unused.
    """
    initial = model.state_dict()
    weights = checkpoint['state_dict'] = remove_wrapper_prefixes(checkpoint['state_dict'], initial)
    parameter_keys = {key for key, _ in model.named_parameters() if key in initial}
    networks = {key.partition('.')[0] for key in parameter_keys} - {_AVERAGE}
    _remove_run_state(weights, model, networks)

    old_classes = class_weights.get_stored_classes(checkpoint)
    classes = class_weights.get_model_classes(model, dataset_names)
    class_layers = _follow_classes(weights, model, model_cfg, old_classes, classes)
    optional_layers = [*class_layers, *_list_resolution_layers(model)]
    for head in _list_heads(model, [*initial, *weights]):
        if _get_shapes(weights, head, parameter_keys) != _get_shapes(initial, head, parameter_keys):
            optional_layers.append(head)
            _remove_layers(weights, [head])
    shared_networks = {key.partition('.')[0] for key in parameter_keys & weights.keys()}
    optional_layers += networks - shared_networks - {'generator'}

    unused_keys = [k for k in weights if k not in initial and has_prefix(k, optional_layers)]
    new_keys = {k for k in initial if k not in weights and has_prefix(k, optional_layers)}
    for key in unused_keys:
        del weights[key]
    for key in new_keys | (initial.keys() - parameter_keys):
        weights.setdefault(key, initial[key])
    for key in (key for key in initial if key.startswith(f'{_AVERAGE}.module.')):
        weights[key] = weights.get(key.replace(f'{_AVERAGE}.module', 'generator', 1), initial[key])

    notices = {
        'These layers are newly initialized': _list_layers(new_keys & parameter_keys),
        'These stored layers are not used': _list_layers(unused_keys),
        'The weights of these classes are newly initialized': _list_new_classes(
            old_classes, classes
        ),
    }
    return [f'{text}: {_format_names(names)}' for text, names in notices.items() if names]


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ', '.join(names[:_MAX_LISTED_NAMES]) + f' and {omitted_count} more' * (omitted_count > 0)


def _list_new_classes(old: Classes | None, new: Classes) -> list[str]:
    if old is None:
        return []
    return sorted({*new.real} - {*old.real} | {*new.generated} - {*old.generated})


def _remove_run_state(weights: _Weights, model: nn.Module, networks: set[str]) -> None:
    """Keep only the networks' tensors. The average stands in for a generator that is not stored."""
    if not any(key.startswith('generator.') for key in weights):
        for key in [key for key in weights if key.startswith(f'{_AVERAGE}.')]:
            name = key.removeprefix(f'{_AVERAGE}.').removeprefix('module.')
            weights[f'generator.{name}'] = weights[key]
    for key in [key for key in weights if not has_prefix(key, networks)]:
        del weights[key]
    _remove_layers(weights, [k for k, m in model.named_modules() if get_traits(m).is_run_state])


def _follow_classes(
    weights: _Weights,
    model: nn.Module,
    model_cfg: Mapping,
    old: Classes | None,
    new: Classes,
) -> list[str]:
    """Rearrange the weights of classes, in place, and return the layers that have any."""
    initial = model.state_dict()
    if old == new or not (new.real or old):
        return []
    if new.real:
        dims_by_key = class_weights.find_class_dims(model, model_cfg)
    else:
        assert old is not None
        dims_by_key = class_weights.find_removed_class_dims(initial, weights, old)
    for key in dims_by_key.keys() & weights.keys() & initial.keys():
        weights[key] = class_weights.transfer_class_weights(
            weights[key], initial[key], dims_by_key[key], old, new
        )
    is_unchanged_kind = old is not None and bool(old.real) == bool(new.real)
    return [] if is_unchanged_kind else _list_layers(dims_by_key)


def _list_resolution_layers(model: nn.Module) -> list[str]:
    return [
        f'{name}.{layer}'
        for name, network in model.named_children()
        for layer in get_traits(network).resolution_layers
    ]


def _list_heads(model: nn.Module, keys: Iterable[str]) -> set[str]:
    """Return the layers that depend on the adversarial loss: the last one, and every LDA head."""
    heads = {key.removesuffix(_LDA_SUFFIX) for key in keys if key.endswith(_LDA_SUFFIX)}
    last_layer = get_traits(getattr(model, 'discriminator', None)).last_layer
    return heads | {f'discriminator.{last_layer}'} if last_layer else heads


def _get_shapes(weights: _Weights, layer: str, keys: set[str]) -> dict[str, Sequence[int]]:
    return {key: weights[key].shape for key in keys & weights.keys() if has_prefix(key, [layer])}


def _remove_layers(weights: _Weights, layers: Sequence[str]) -> None:
    for key in [key for key in weights if has_prefix(key, layers)]:
        del weights[key]


def _list_layers(keys: Iterable[str]) -> list[str]:
    return sorted({key.rpartition('.')[0] for key in keys})
