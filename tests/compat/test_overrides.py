import importlib
import inspect

import pytest
import torch
from mmagic.registry import METRICS

from mmgdpp.compat.deferred_imports import find_registered_names
from mmgdpp.compat.overrides import OVERRIDES
from mmgdpp.engine.config.signatures import read_signature

REGISTRY_NAMES = {'evaluator': 'EVALUATORS', 'metric': 'METRICS', 'model': 'MODELS'}


def list_positional_names(cls):
    """Return the names that positional arguments bind to, following `*args` to the bases."""
    names = []
    for base in cls.__mro__[:-1]:
        if '__init__' in vars(base):
            parameters = list(inspect.signature(base.__init__).parameters.values())[1:]
            names += [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD][len(names) :]
            if not any(p.kind is p.VAR_POSITIONAL for p in parameters):
                break
    return names


@pytest.mark.parametrize('name', OVERRIDES)
def test_override_keeps_every_upstream_option(name):
    registry, aliases = OVERRIDES[name]
    (override,) = {registry.get(alias) for alias in aliases}
    module_name = find_registered_names(REGISTRY_NAMES[registry.name])[name]
    upstream = getattr(importlib.import_module(module_name), name)
    assert override.__module__.startswith('mmgdpp.')
    assert upstream not in registry.module_dict.values()
    assert (
        not read_signature(upstream).annotations.keys()
        - read_signature(override).annotations.keys()
    )
    expected_names = list_positional_names(upstream)
    assert list_positional_names(override)[: len(expected_names)] == expected_names


def test_path_length_discards_outliers(monkeypatch):
    monkeypatch.setattr('lpips.LPIPS', lambda **options: torch.nn.Identity())
    metric = METRICS.build({'type': 'PPL', 'fake_nums': 201})
    distances = torch.cat([torch.arange(200.0), torch.tensor([1e9])])
    assert metric.compute_metrics(list(distances.split(1))) == {'ppl_score': 100}
