"""Carry the weights of classes over to a model with other classes, by class name."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from mmagic.registry import MODELS
from torch import Tensor, nn

from mmgdpp.models.conditioning import (
    get_class_count,
    get_class_index,
    get_class_names,
    get_generated_classes,
)
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.seeding import use_stream_seed

# The dimensions of a tensor whose last entries belong to classes, and those classes' kind.
ClassDims = dict[int, str]

# The number of classes of each kind that ``find_class_dims`` adds.
_KIND_BY_ADDED_COUNT = {1: 'generated', 2: 'real'}


@dataclass(frozen=True)
class Classes:
    """The names of a model's classes, in the order of their weights. Empty if unconditional."""

    real: Sequence[str] = ()
    generated: Sequence[str] = ()


def get_model_classes(model: nn.Module, dataset_names: Sequence[str]) -> Classes:
    """Return the classes of ``model``. One that stores no names has those of its dataset."""
    names = _complete_names(get_class_names(model) or dataset_names, get_class_count(model))
    return Classes(names, [names[index] for index in get_generated_classes(model)] or names)


def get_stored_classes(checkpoint: Mapping) -> Classes | None:
    """Return the classes of a checkpoint's model, or None if it stores no config."""
    if (config := get_nested(checkpoint, 'config.model')) is None:
        return None
    names = _complete_names(
        config.get('class_names') or get_nested(checkpoint, 'dataset.class_names', ()),
        config.get('num_classes') or get_nested(config, 'generator.num_classes') or 0,
    )
    indices = {
        label if isinstance(label, int) else get_class_index(label, names)
        for label in config.get('generated_classes') or range(len(names))
    }
    return Classes(names, [names[index] for index in sorted(indices)])


def find_class_dims(model: nn.Module, model_cfg: Mapping) -> dict[str, ClassDims]:
    """Find the tensors of a conditional model that grow if it is built with more classes."""
    config, class_count = copy.deepcopy(dict(model_cfg)), get_class_count(model)
    for part in (config, config['generator'], config.get('discriminator')):
        if isinstance(part, dict) and part.get('num_classes'):
            part['num_classes'] = class_count + 2
    if generated_classes := get_generated_classes(model):
        config['generated_classes'] = [*generated_classes, class_count]
    (config.get('head') or {}).pop('num_classes', None)
    with use_stream_seed(0, 'probe'):
        larger_weights = MODELS.build(config).state_dict()
    dims = {
        key: _compare_shapes(tensor, larger_weights.get(key, tensor), _KIND_BY_ADDED_COUNT)
        for key, tensor in model.state_dict().items()
    }
    return {key: tensor_dims for key, tensor_dims in dims.items() if tensor_dims}


def find_removed_class_dims(
    expected: Mapping[str, Tensor], stored: Mapping[str, Tensor], classes: Classes
) -> dict[str, ClassDims]:
    """Find the stored tensors that exceed an unconditional model's by the number of ``classes``."""
    kinds = {len(classes.real): 'real', len(classes.generated): 'generated'}
    dims = {
        key: _compare_shapes(expected.get(key, tensor.new_empty([0] * tensor.ndim)), tensor, kinds)
        for key, tensor in stored.items()
    }
    return {key: tensor_dims for key, tensor_dims in dims.items() if tensor_dims}


def transfer_class_weights(
    stored: Tensor, initial: Tensor, dims: ClassDims, old: Classes | None, new: Classes
) -> Tensor:
    """Return ``initial`` with the entries of ``stored`` that belong to no class or to a kept one.

    If ``old`` is unknown, classes are kept by index if their number is unchanged. If the shapes
    differ in more than the classes, the result is ``stored``, which loading then rejects.
    """
    if stored.ndim != initial.ndim:
        return stored
    sources, targets = [], []
    for dim, (stored_size, size) in enumerate(zip(stored.shape, initial.shape, strict=True)):
        names = old_names = getattr(new, dims[dim]) if dim in dims else ()
        shared_count = size - len(names)
        if dim in dims and old:
            old_names = getattr(old, dims[dim])
        elif dim in dims and stored_size != size:
            old_names = [None] * (stored_size - shared_count)
        if stored_size != shared_count + len(old_names):
            return stored
        old_indices = {name: index for index, name in enumerate(old_names, shared_count)}
        kept = {i: old_indices[n] for i, n in enumerate(names, shared_count) if n in old_indices}
        sources.append(torch.tensor([*range(shared_count), *kept.values()], dtype=torch.long))
        targets.append(torch.tensor([*range(shared_count), *kept], dtype=torch.long))
    result = initial.to('cpu', stored.dtype, copy=True)
    result[torch.meshgrid(targets, indexing='ij')] = stored[torch.meshgrid(sources, indexing='ij')]
    return result


def _complete_names(names: Sequence[str], count: int) -> list[str]:
    return [*names, *map(str, range(len(names), count))][:count]


def _compare_shapes(smaller: Tensor, larger: Tensor, kinds: Mapping[int, str]) -> ClassDims:
    differences = [b - a for a, b in zip(smaller.shape, larger.shape, strict=False)]
    return {dim: kinds[count] for dim, count in enumerate(differences) if count in kinds}
