"""A loss weight that follows the ratio of two gradients, so that one setting fits any model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._functorch import config as functorch_config

from mmgdpp.core.distributed import average_in_place, get_world_size

UPDATE_INTERVAL = 100


class AutoWeight:
    """The weight that gives an added loss the main loss's gradient norm.

    An update costs two backward passes, so it runs at each power of two and then once per
    ``UPDATE_INTERVAL`` calls. It sets the weight to the geometric mean of the previous weight and
    the measured ratio, in place and without synchronizing with the host.

    Args:
        distributed: Whether to average the gradients over all ranks.

    Attributes:
        calls: The number of calls so far.
        weight: The latest weight; 0 until the first finite, positive measurement.
    """

    def __init__(self, distributed: bool = True) -> None:
        # A compiled backward pass that reuses its saved tensors' memory rejects retain_graph.
        functorch_config.donated_buffer = False
        self.distributed = distributed
        self.calls = 0
        self.weight = torch.tensor(0.0)

    def is_update_due(self, call_count: int = 1) -> bool:
        """Return whether one of the next ``call_count`` calls measures the gradients."""
        return any(
            call % UPDATE_INTERVAL == 0 or (call < UPDATE_INTERVAL and call.bit_count() == 1)
            for call in range(self.calls + 1, self.calls + call_count + 1)
        )

    def __call__(
        self,
        main_loss: Tensor,
        added_loss: Tensor,
        parameters: Sequence[Tensor],
        scaler: torch.amp.GradScaler | None = None,
    ) -> Tensor:
        """Return this step's weight. Both graphs are retained, and no ``grad`` is modified."""
        is_update_due = self.is_update_due()
        self.calls += 1
        self.weight = old_weight = self.weight.to(main_loss.device)
        if is_update_due:
            if scaler:  # fp16 gradients would underflow.
                main_loss, added_loss = scaler.scale(main_loss), scaler.scale(added_loss)
            main_norm = _compute_gradient_norm(main_loss, parameters, self.distributed)
            new_weight = main_norm / _compute_gradient_norm(
                added_loss, parameters, self.distributed
            )
            new_weight = torch.where(
                old_weight > 0, old_weight.sqrt() * new_weight.sqrt(), new_weight
            )
            is_valid = new_weight.isfinite() & (new_weight > 0)
            self.weight.copy_(new_weight.where(is_valid, old_weight))
        return self.weight.clone()

    def state_dict(self) -> dict[str, Any]:
        """Return the call count and the weight, which is stored under the key ``balance``."""
        return {'calls': self.calls, 'balance': self.weight.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``."""
        self.calls, self.weight = state['calls'], state['balance'].clone()


def _compute_gradient_norm(loss: Tensor, parameters: Sequence[Tensor], distributed: bool) -> Tensor:
    """With ``distributed``, use the mean gradient over ranks, as a single process would."""
    with torch.autocast(loss.device.type, enabled=False), _defer_ddp_reduction(loss):
        optional_gradients = torch.autograd.grad(
            loss, parameters, retain_graph=True, allow_unused=True
        )
    gradients = [gradient.contiguous() for gradient in optional_gradients if gradient is not None]
    if distributed:
        average_in_place(gradients)
    return torch.stack(torch._foreach_norm(gradients)).norm().float()


@contextmanager
def _defer_ddp_reduction(loss: Tensor) -> Iterator[None]:
    """Keep a measurement from using up the all-reduce of DDP's first ``static_graph`` iteration.

    DDP starts that all-reduce in the first backward pass through its output, even one that
    accumulates no gradient. The ranks would then apply different gradients.
    """
    wrappers, visited = set(), set()
    nodes = [loss.grad_fn] if get_world_size() > 1 else []
    while nodes:
        if (node := nodes.pop()) is not None and node not in visited:
            visited.add(node)
            nodes += [next_node for next_node, _ in node.next_functions]
            if hasattr(node, 'ddp_weakref'):
                wrappers.add(node.ddp_weakref())
    flag = '_static_graph_delay_allreduce_enqueued'
    pending = [wrapper for wrapper in wrappers if not getattr(wrapper, flag, True)]
    for wrapper in pending:
        setattr(wrapper, flag, True)
    try:
        yield
    finally:
        for wrapper in pending:
            setattr(wrapper, flag, False)
