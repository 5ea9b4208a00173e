"""Query the class conditioning of any model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from mmagic.models.base_models import BaseConditionalGAN, BaseGAN
from torch import nn

from mmgdpp.core.network_traits import get_traits
from mmgdpp.errors import InputError
from mmgdpp.utils.model_wrappers import unwrap_module


@runtime_checkable
class SupportsClassNames(Protocol):
    """A model that names its classes. Both lists are empty if it is unconditional.

    Attributes:
        class_names: Names of the real classes, in label order.
        generated_classes: Sorted indices of the classes that the generator produces.
    """

    class_names: list[str]
    generated_classes: list[int]


def get_class_names(model: nn.Module) -> list[str]:
    """Return the names of a conditional model's classes, or ``[]`` if they are unknown.

    MMagic's models store no names. They get the dataset's, which ``load_model`` attaches.
    """
    if isinstance(model, SupportsClassNames):
        return model.class_names
    names = getattr(model, 'dataset_info', {}).get('class_names') or []
    is_matching = isinstance(model, BaseConditionalGAN) and len(names) == model.num_classes
    return list(names) if is_matching else []


def get_generated_classes(model: nn.Module) -> list[int]:
    """Return ``model.generated_classes``, or ``[]`` if the model does not name its classes."""
    return model.generated_classes if isinstance(model, SupportsClassNames) else []


def get_class_count(model: nn.Module) -> int:
    """Return the number of classes of an mmgdpp or MMagic model; 0 if it is unconditional."""
    if isinstance(model, BaseConditionalGAN):
        return model.num_classes or 0
    return len(get_class_names(model))


def get_cluster_count(model: BaseGAN) -> int:
    """Return the generator's ``num_clusters``; 0 if its noise selects no cluster."""
    generator = unwrap_module(model.generator)
    return generator.num_clusters if get_traits(generator).has_clusters else 0


def get_class_index(label: int | str, class_names: Sequence[str]) -> int:
    """Return the index of a class.

    A number, whether an ``int`` or a string, is a name if any class has a numeric name, and an
    index otherwise. Leading zeros are ignored, because a config parses ``07`` as ``7``.

    Args:
        label: A class name or index.
        class_names: Names of all classes, in label order.

    Raises:
        InputError: If no class matches ``label``.
    """
    text = str(label)
    if text in class_names:
        return class_names.index(text)
    index_by_number = {int(name): i for i, name in enumerate(class_names) if name.isdecimal()}
    valid_numbers = index_by_number or {index: index for index in range(len(class_names))}
    if text.isdecimal() and int(text) in valid_numbers:
        return valid_numbers[int(text)]
    indices = '' if index_by_number else f'an index from 0 to {len(class_names) - 1}, or '
    raise InputError(f'No class {label!r}. Use {indices}one of: {", ".join(class_names[:50])}')


def name_generated_classes(
    labels: Sequence[int | str], class_names: Sequence[str]
) -> list[int | str]:
    """Convert a user's ``generated_classes`` to the stored form, in which an ``int`` is an index.

    Each label that ``get_class_index`` does not read as that index is replaced by its name.

    Raises:
        InputError: If no class matches a label.
    """
    try:
        indices = [get_class_index(label, class_names) for label in labels]
    except InputError as error:
        raise InputError(f'model.generated_classes: {error}') from None
    return [
        label if isinstance(label, str) or label == index else class_names[index]
        for label, index in zip(labels, indices, strict=True)
    ]
