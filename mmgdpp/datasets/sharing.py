"""Share directory listings and decoded images between the datasets of one run."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

_Resource = TypeVar('_Resource')
_resources: ContextVar[dict[Hashable, Any] | None] = ContextVar('dataset_resources', default=None)


@contextmanager
def share_dataset_resources() -> Iterator[None]:
    """Make the datasets built in this block share one listing and one cache per ``data_root``.

    Nothing is reused after the outermost block exits, so a later run sees changed files.
    """
    resources = _resources.get()
    token = _resources.set({} if resources is None else resources)
    try:
        yield
    finally:
        _resources.reset(token)


def get_shared_resource(key: Hashable, create: Callable[[], _Resource]) -> _Resource:
    """Return the current run's resource for ``key``, calling ``create`` if there is none."""
    resources = _resources.get()
    if resources is None:
        return create()
    if key not in resources:
        resources[key] = create()
    return resources[key]
