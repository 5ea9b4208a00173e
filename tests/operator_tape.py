"""A CPU substitute for a CUDA graph: fixed operators and scalar arguments on fixed tensors."""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mmgdpp.engine.cuda_graph import capture


class OperatorTape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        assert func is not torch.ops.aten._local_scalar_dense.default, 'read during capture'
        if func.namespace == 'aten' and torch.Tag.inplace_view not in func.tags:
            aliases = [value.alias_info is not None for value in func._schema.returns]
            call = (args, kwargs or {}, [] if any(aliases) else tree_leaves(result))
            # Aliases keep the shapes of this moment, as a captured kernel does.
            self.calls.append((func, *tree_map_only(torch.Tensor, torch.Tensor.detach, call)))
        return result

    @torch.no_grad()
    def replay(self):
        with torch.autocast('cpu', enabled=False):
            for func, args, kwargs, outputs in self.calls:
                results = tree_leaves(func(*args, **kwargs))
                for output, result in zip(outputs, results, strict=False):
                    if torch.is_tensor(output):
                        output.copy_(result)


def capture_tape(function):
    with OperatorTape() as tape:
        result = function()
    return result, tape.replay


def use_tape_backend(monkeypatch):
    monkeypatch.setattr(capture, 'is_available', lambda: True)
    monkeypatch.setattr(capture, 'use_side_stream', nullcontext)
    monkeypatch.setattr(capture, 'capture_graph', capture_tape)
