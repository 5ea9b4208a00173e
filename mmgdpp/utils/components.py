"""Find the class that a component's config names."""

from typing import Any

from mmengine import Registry

from mmgdpp.utils.nested import get_nested


def find_class(component: object, registry: Registry) -> Any:
    """Return the class that ``component['type']`` is or names, or None if it has none."""
    kind = get_nested(component, 'type')
    return registry.get(kind) if isinstance(kind, str) else kind


def has_subclass_type(component: object, registry: Registry, base: type) -> bool:
    """Return whether ``component`` builds an instance of ``base``."""
    cls = find_class(component, registry)
    return isinstance(cls, type) and issubclass(cls, base)
