"""A CPU substitute for a CUDA graph: fixed operators and scalar arguments on fixed tensors."""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mmgdpp.engine.cuda_graph import capture


def list_outputs(result):
    return result if isinstance(result, list | tuple) else [result]


def create_aliases(value):
    """Aliases keep the shapes of this moment, as a captured kernel does."""
    if type(value) in (list, tuple):
        return [create_aliases(item) for item in value]
    return value.detach() if torch.is_tensor(value) else value


class OperatorTape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        assert func is not torch.ops.aten._local_scalar_dense.default, 'read during capture'
        is_view = func.is_view or torch.Tag.inplace_view in func.tags
        if func.namespace == 'aten' and not is_view:
            is_in_place = any(value.alias_info is not None for value in func._schema.returns)
            outputs = [] if is_in_place else list_outputs(result)
            options = {name: create_aliases(value) for name, value in (kwargs or {}).items()}
            self.calls.append((func, create_aliases(args), options, create_aliases(outputs)))
        return result

    @torch.no_grad()
    def replay(self):
        with torch.autocast('cpu', enabled=False):
            for func, args, kwargs, outputs in self.calls:
                results = list_outputs(func(*args, **kwargs))
                for output, result in zip(outputs, results, strict=False):
                    if torch.is_tensor(output):
                        output.copy_(result)


class TapePool:
    def __init__(self):
        self.tapes = []

    def capture(self, function):
        with OperatorTape() as tape:
            result = function()
        self.tapes.append(tape)
        return result, tape.replay

    def release(self):
        for tape in self.tapes:
            tape.calls = None


def use_tape_backend(monkeypatch):
    monkeypatch.setattr(capture, 'is_available', lambda: True)
    monkeypatch.setattr(capture, 'has_spare_memory', lambda: True)
    monkeypatch.setattr(capture, 'use_side_stream', nullcontext)
    monkeypatch.setattr(capture, 'GraphPool', TapePool)
