"""Turn names that users choose into directory names."""

import hashlib
import re
from collections.abc import Callable, Iterable

_MAX_NAME_BYTES = 200  # Leaves room for a suffix within the usual limit of 255.


def replace_reserved_characters(name: str) -> str:
    """Return ``name`` as one visible path component, changed only where a file system needs it."""
    name = name.encode(errors='replace')[:_MAX_NAME_BYTES].decode(errors='ignore')
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|^$', '_', name)


def build_directory_names(
    names: Iterable[object],
    sanitize: Callable[[str], str] = replace_reserved_characters,
    reserved_names: Iterable[str] = (),
) -> list[str]:
    """Return a path component for each name. They are distinct also in any letter case.

    Args:
        names: The names, such as those of classes or variants.
        sanitize: Converts one name to a path component. A duplicate gets a hash as its suffix.
        reserved_names: Lowercase components that no name may get.
    """
    components, used_components = [], set(reserved_names)
    for name in map(str, names):
        component = sanitize(name)
        while component.casefold() in used_components:
            component += f'-{hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]}'
        used_components.add(component.casefold())
        components.append(component)
    return components
