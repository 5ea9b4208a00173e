"""Recovery from steps whose gradients are not finite."""

from collections import defaultdict
from collections.abc import Sequence
from logging import WARNING
from typing import Any

import torch
from mmengine import print_log
from torch import Tensor, nn
from torch._utils import _flatten_dense_tensors

from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper
from mmgdpp.errors import DivergedError

LogVars = dict[str, Tensor | float]

# fp16's loss scale starts at 2**16 and halves on each skipped step, so the limit must exceed 16.
MAX_CONSECUTIVE_SKIPPED_STEPS = 30
# The number of steps between two reads of the skip counts, each of which waits for the device.
CHECK_INTERVAL = 10


class FiniteGuard:
    """Restore non-finite buffer values after each step, and stop after 30 consecutive skips.

    Args:
        model: The model whose floating-point buffers are protected.
        optimizers: The wrappers that count skipped updates.
    """

    def __init__(self, model: nn.Module, optimizers: Sequence[GuardedOptimWrapper]) -> None:
        self._optimizers = optimizers
        keys_by_dtype = defaultdict(list)
        for module in model.modules():
            for name, buffer in module.named_buffers(recurse=False):
                if buffer.is_floating_point():
                    keys_by_dtype[buffer.dtype, buffer.device].append((module, name))
        self._buffer_groups = [_BufferGroup(keys) for keys in keys_by_dtype.values()]
        self._recent_log_vars: list[LogVars] = []
        self._reported_skip_count = 0

    def check_step(self, log_vars: LogVars, step: int, is_last: bool = False) -> None:
        """Restore the buffers, and report skipped updates every ``CHECK_INTERVAL`` steps.

        Raises:
            DivergedError: If too many consecutive updates have been skipped.
        """
        for group in self._buffer_groups:
            group.restore_non_finite_values()
        self._recent_log_vars.append(log_vars)
        if step % CHECK_INTERVAL == 0 or is_last:
            self._report_skipped_updates(step)
            self._recent_log_vars.clear()

    def _report_skipped_updates(self, step: int) -> None:
        counts = torch.stack([optimizer.skip_counts for optimizer in self._optimizers]).cpu()
        consecutive_count, total_count = int(counts[:, 0].max()), int(counts[:, 1].sum())
        new_count, self._reported_skip_count = total_count - self._reported_skip_count, total_count
        if not new_count:
            return
        non_finite_names = {
            name: None
            for log_vars in self._recent_log_vars
            for name, value in log_vars.items()
            if name != 'loss' and not torch.as_tensor(value).isfinite()
        }
        cause = ', '.join(non_finite_names) or 'the gradient'
        if consecutive_count >= MAX_CONSECUTIVE_SKIPPED_STEPS:
            raise DivergedError(
                f'Stopped at step {step}: {cause} was not finite in {consecutive_count} '
                'consecutive updates, none of which was applied or saved. Lower the learning rate '
                'or the weight of that term.'
            )
        if non_finite_names:
            message = f'Skipped {new_count} updates up to step {step}: {cause} was not finite.'
            print_log(message, 'current', WARNING)


class _BufferGroup:
    """Buffers of one dtype, and their last finite values in one flat tensor."""

    def __init__(self, keys: list[tuple[nn.Module, str]]) -> None:
        self._keys = keys
        buffers = self._get_buffers()
        self._last_finite_values = torch.cat([buffer.detach().flatten() for buffer in buffers])
        parts = self._last_finite_values.split([buffer.numel() for buffer in buffers])
        self._views = [part.view_as(buffer) for part, buffer in zip(parts, buffers, strict=True)]

    def _get_buffers(self) -> list[Any]:
        return [module._buffers[name] for module, name in self._keys]

    @torch.no_grad()
    def restore_non_finite_values(self) -> None:
        buffers, last_values = self._get_buffers(), self._last_finite_values
        values = _flatten_dense_tensors(buffers)
        torch.where(values.isfinite(), values, last_values, out=last_values)
        torch._foreach_copy_(buffers, self._views)
