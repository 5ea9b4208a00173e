"""Observe an eager step: find what prevents its capture, and record how to undo it."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

# Operators that wait for the device although no tag marks them.
_SYNCHRONIZING_OPERATORS = ('aten::_linalg_check_errors', 'aten::_linalg_eigh', 'aten::_linalg_svd')


class StepProbe(TorchDispatchMode):
    """A dispatch mode that saves each existing tensor before an operator first modifies it.

    Args:
        device: The device of the step.
        tensors: Tensors to save in any case. BatchNorm does not declare that it modifies buffers.
        objects: Objects whose attributes hold the host's counters.

    Attributes:
        blocker: The first reason why an update cannot be captured, if any.
        inputs: The existing tensors that the step used. A graph needs them to stay allocated.
    """

    def __init__(
        self, device: torch.device, tensors: Sequence[Tensor], objects: Iterable[object]
    ) -> None:
        super().__init__()
        self.blocker: str | None = None
        self.inputs: dict[int, Tensor] = {}
        self._device, self._is_in_update = device, False
        self._new_storages: set[int] = set()
        self._saved_tensors = {id(t): (t, t.detach().clone()) for t in tensors}
        self._saved_flags = [(t, t.requires_grad) for t in tensors if t.is_leaf]
        self._saved_attributes = [(vars(item), vars(item).copy()) for item in objects]

    @contextmanager
    def check_update(self) -> Iterator[None]:
        """Look for blockers within a block. The rest of the step is not captured."""
        self._is_in_update, random_state = True, _get_host_random_state()
        try:
            yield
        finally:
            self._is_in_update = False
        if self.blocker is None and random_state != _get_host_random_state():
            self.blocker = 'an update draws random numbers from Python or NumPy'

    def undo_step(self) -> None:
        """Restore every modified tensor in place, and the attributes of ``objects``."""
        for tensor, value in reversed(self._saved_tensors.values()):
            tensor.detach().copy_(value)
        for tensor, requires_grad in self._saved_flags:  # A failed update leaves a network frozen.
            tensor.requires_grad = requires_grad
        for attributes, saved_attributes in self._saved_attributes:
            attributes.update(saved_attributes)

    def __torch_dispatch__(
        self, func: OpOverload, types: tuple, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        for index, argument in enumerate(func._schema.arguments):
            value = args[index] if index < len(args) else kwargs.get(argument.name)
            for tensor in _list_tensors(value):
                if _get_address(tensor) not in self._new_storages:
                    self.inputs[id(tensor)] = tensor
                    if argument.is_write and id(tensor) not in self._saved_tensors:
                        self._saved_tensors[id(tensor)] = (tensor, tensor.detach().clone())
        result = func(*args, **kwargs)
        inputs, outputs = _list_tensors([*args, *kwargs.values()]), _list_tensors(result)
        self._new_storages |= set(map(_get_address, outputs)) - set(map(_get_address, inputs))
        if self._is_in_update and self.blocker is None:
            self.blocker = self._find_blocker(func, inputs, outputs)
        return result

    def _find_blocker(
        self, operator: OpOverload, inputs: list[Tensor], outputs: list[Tensor]
    ) -> str | None:
        name, tags = operator._schema.name, operator.tags
        devices = {tensor.device.type for tensor in (*inputs, *outputs)}
        if self._device.type not in devices:
            is_random = torch.Tag.nondeterministic_seeded in tags
            return f'{name} draws random numbers on the host' if is_random else None
        if name == 'aten::lift_fresh' or (len(devices) > 1 and 'copy' in name):
            return f'{name} copies between the host and the device'
        has_mask_index = name == 'aten::index' and any(t.dtype == torch.bool for t in inputs[1:])
        has_dynamic_shape = torch.Tag.dynamic_output_shape in tags and name != 'aten::index'
        is_read = torch.Tag.data_dependent_output in tags or name in _SYNCHRONIZING_OPERATORS
        if is_read or has_mask_index or has_dynamic_shape:
            return f'{name} reads a value from the device'
        return None


def _get_host_random_state() -> tuple:
    _, key, *position = np.random.get_state()
    return random.getstate(), bytes(np.asarray(key)), position


def _list_tensors(value: object) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _list_tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def _get_address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
