"""Import each part of MMagic on first use.

``import mmagic.models`` loads about sixty editors, and fails if one of them cannot
import diffusers, albumentations or a compiled op. Here such packages skip their
``__init__``; their names, and the registries' names, load on first use instead.
An editor that can be imported still builds, and one that cannot raises its
ImportError when a config names it.
"""

import ast
import importlib
import importlib.util
import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import mmagic
import numpy as np
from mmagic import registry

_ROOT = Path(mmagic.__file__).parent
_PACKAGES = (
    'mmagic.models',
    'mmagic.models.archs',
    'mmagic.models.editors',
    'mmagic.models.losses',
    'mmagic.datasets',
    'mmagic.datasets.transforms',
    'mmagic.evaluation',
    'mmagic.evaluation.metrics',
)
_REGISTRIES = {
    'MODELS': 'models',
    'DATASETS': 'datasets',
    'TRANSFORMS': 'datasets',
    'METRICS': 'evaluation',
    'EVALUATORS': 'evaluation',
}
# MMagic's modules that are overridden on first use, and the module of each override.
_DEFERRED_OVERRIDES = {'mmagic.evaluation.metrics.ppl': 'mmgdpp.compat.perceptual_path_length'}


class _DeferredPackage(ModuleType):
    """A package that follows the ``from .x import y`` lines of its ``__init__`` on demand."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith('__'):
            exports = _parse_exports(Path(str(self.__file__)))
            sources = exports.get(name) or exports.get('*', [])
            for source in sources:
                module = importlib.import_module(f'.{source}', self.__name__)
                if hasattr(module, name):
                    setattr(self, name, getattr(module, name))
                    return getattr(module, name)
        raise AttributeError(f'module {self.__name__!r} has no attribute {name!r}')

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing ``metrics.psnr`` must not hide the function that is exported as ``psnr``.
        if isinstance(value, ModuleType) and name in _parse_exports(Path(str(self.__file__))):
            value = getattr(value, name, value)
        super().__setattr__(name, value)


@cache
def _parse_exports(init_file: Path) -> dict[str, list[str]]:
    """Map each name that a package's ``__init__`` imports to its source submodules."""
    exports: dict[str, list[str]] = {}
    for node in ast.parse(init_file.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level == 1 and node.module:
            for alias in node.names:
                exports.setdefault(alias.name, []).append(node.module)
    return exports


@cache
def find_registered_names(registry_name: str) -> dict[str, str]:
    """Map each name that MMagic's source adds to a registry to the module that defines it."""
    call = rf'{registry_name}\.register_module\('
    pattern = re.compile(
        rf"{call}\s*(?:name=)?'([^']+)'|{call}\)(?=\s*(?:@.*\s*)*(?:class|def) (\w+))"
    )
    names = {}
    for path in sorted((_ROOT / _REGISTRIES[registry_name]).rglob('*.py')):
        module = '.'.join(path.relative_to(_ROOT.parent).with_suffix('').parts)
        for alias, class_name in pattern.findall(path.read_text(encoding='utf-8')):
            names[alias or class_name] = module.removesuffix('.__init__')
    return names


@cache
def _register_diffusers_wrappers() -> None:
    """Run the one skipped ``__init__`` that registers classes itself."""
    archs = sys.modules['mmagic.models.archs']
    assert archs.__spec__ and archs.__spec__.loader
    archs.__spec__.loader.exec_module(archs)


def _load_on_miss(registry_name: str) -> None:
    node = getattr(registry, registry_name)
    get = node.get

    def get_after_import(key: str) -> Any:
        name = node.split_scope_key(key)[1] if isinstance(key, str) else key
        if name not in node.module_dict:
            if module := find_registered_names(registry_name).get(name):
                importlib.import_module(_DEFERRED_OVERRIDES.get(module, module))
            elif node is registry.MODELS and hasattr(sys.modules.get('diffusers'), str(name)):
                _register_diffusers_wrappers()
        return get(key)

    node.get = get_after_import


def install() -> None:
    """Defer the packages that are not loaded yet, and make the registries load on a miss."""
    # mmagic.utils reads this alias, which NumPy 2 removed, once at import.
    vars(np)['bool8'] = np.bool_
    importlib.import_module('mmagic.utils')
    del vars(np)['bool8']

    for name in _PACKAGES:
        if name not in sys.modules:
            spec = importlib.util.find_spec(name)
            assert spec is not None
            package = sys.modules[name] = importlib.util.module_from_spec(spec)
            package.__class__ = _DeferredPackage
            parent, _, child = name.rpartition('.')
            setattr(sys.modules[parent], child, package)
    for registry_name in _REGISTRIES:
        _load_on_miss(registry_name)
