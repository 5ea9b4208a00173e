"""The optimizer wrapper through which every update goes."""

from contextlib import nullcontext
from typing import Any

import torch
from mmagic.registry import OPTIM_WRAPPERS
from mmengine.device import get_device
from mmengine.optim import OptimWrapper
from torch import Tensor, nn
from torch.optim import Adam, AdamW, Optimizer
from torch.optim.adam import adam

from mmgdpp.core.distributed import average_in_place, get_world_size
from mmgdpp.engine.host_collectives import compute_host_maximum

_ADAM_OPTIONS = ('amsgrad', 'decoupled_weight_decay', 'eps', 'fused', 'maximize', 'weight_decay')
_IMPLEMENTATION_OPTIONS = ('capturable', 'foreach', 'fused')


@OPTIM_WRAPPERS.register_module()
class GuardedOptimWrapper(OptimWrapper):
    """Average gradients over ranks, and apply them only if they are finite.

    The average is one all-reduce just before the update. Unlike DDP's hooks, it needs no special
    case for gradient penalties, PGGAN's unused layers, frozen networks or accumulation.

    Args:
        loss_scale: Scale the loss dynamically, as fp16 requires.
        **kwargs: As for MMEngine's ``OptimWrapper``.

    Attributes:
        can_fuse: Whether ``use_fused_kernel`` applies.
        is_capturable: Whether an update runs without reading from the device.
        skip_counts: The consecutive and the total number of skipped updates, on the device.
        skipped: A view of the first of those.
    """

    _inner_count: int

    def __init__(self, loss_scale: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scaler = torch.amp.GradScaler(get_device(), enabled=loss_scale)
        groups, device = self.optimizer.param_groups, self._get_parameters()[0].device
        self.can_fuse = (
            type(self.optimizer) in (Adam, AdamW)
            and all(group['fused'] is not False and not group['foreach'] for group in groups)
            and not self.clip_grad_kwargs
            and device.type != 'mps'
        )
        self.is_capturable = self.can_fuse and all(group['fused'] for group in groups)
        self.skip_counts = torch.zeros(2, device=device)
        self.skipped = self.skip_counts[0]
        rate_dtype = torch.float64 if device.type == 'cpu' else torch.float32  # As the kernels use.
        self._rate_tensors = [torch.zeros((), dtype=rate_dtype, device=device) for _ in groups]
        self._copied_rates = [0.0] * len(groups)

    def update_params(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        """Back-propagate outside autocast, and update unless gradients are still accumulating."""
        device = loss.device.type
        is_autocast = torch.is_autocast_enabled(device)
        with torch.autocast(device, enabled=False) if is_autocast else nullcontext():
            super().update_params(loss, *args, **kwargs)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Divide the loss by the number of accumulated batches, unless that is 1."""
        return loss if self._accumulative_counts == 1 else super().scale_loss(loss)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Reset the gradients. The optimizer's method enters a profiler range on each call."""
        if not set_to_none:
            return self.optimizer.zero_grad(set_to_none)
        for parameter in self._get_parameters():
            parameter.grad = None

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        """Back-propagate the scaled loss."""
        super().backward(self.scaler.scale(loss), **kwargs)

    def get_gradients(self) -> list[Tensor]:
        """Return the gradients that the next update would apply."""
        return [p.grad for p in self._get_parameters() if p.grad is not None]

    def use_fused_kernel(self) -> None:
        """Switch Adam to the implementation that a CUDA graph can replay. See ``can_fuse``."""
        self.is_capturable = True
        for group in self.optimizer.param_groups:
            group['fused'] = True
        for parameter, state in self.optimizer.state.items():
            state['step'] = state['step'].to(parameter.device, torch.float32)

    def copy_learning_rates(self) -> None:
        """Copy changed learning rates to the device tensors that a fused update reads."""
        for index, group in enumerate(self.optimizer.param_groups):
            if self.is_capturable and group['lr'] != self._copied_rates[index]:
                self._rate_tensors[index].fill_(group['lr'])
                self._copied_rates[index] = group['lr']

    @torch.compiler.disable  # Dynamo cannot guard the hook wrapper, and the update is fused.
    def step(self, **kwargs: Any) -> None:
        """Apply the gradients. All ranks see the same average, so all skip or none does."""
        if get_world_size() > 1:
            self._average_gradients()
        self.scaler.unscale_(self.optimizer)
        norm_sum = torch.stack(torch._foreach_norm(self.get_gradients())).sum().float()
        found_inf = (norm_sum - norm_sum).ne_(0)  # 1 for NaN and infinity, else 0.
        if self.is_capturable:
            call_with_hooks = Optimizer.profile_hook_step(lambda _: self._step_on_device(found_inf))
            call_with_hooks(self.optimizer)
        elif not found_inf:
            super().step(**kwargs)
        self.skip_counts += found_inf
        self.skipped *= found_inf
        self.scaler.update()

    @torch.no_grad()
    def _step_on_device(self, found_inf: Tensor) -> None:
        """Let the fused kernel skip the update itself, and read its learning rates from tensors.

        ``Adam.step`` takes neither as an argument.
        """
        self.copy_learning_rates()
        for group, rate in zip(self.optimizer.param_groups, self._rate_tensors, strict=True):
            tensor_lists: list[Any] = [[] for _ in range(6)]  # Parameters, gradients and states.
            self.optimizer._init_group(group, *tensor_lists)
            options = {key: group[key] for key in _ADAM_OPTIONS}
            beta1, beta2 = group['betas']
            options.update(lr=rate, beta1=beta1, beta2=beta2, found_inf=found_inf)
            adam(*tensor_lists, **options)

    def _get_parameters(self) -> list[Tensor]:
        return [p for group in self.optimizer.param_groups for p in group['params']]

    def _average_gradients(self) -> None:
        """Average the gradient of each parameter that any rank has used, in one all-reduce."""
        parameters = self._get_parameters()
        usage = compute_host_maximum([p.grad is not None for p in parameters])
        for parameter, is_used in zip(parameters, usage, strict=True):
            if is_used and parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        average_in_place(self.get_gradients())

    def initialize_count_status(self, model: nn.Module, init_counts: int, max_counts: int) -> None:
        """Set the accumulation counters, without MMEngine's search of the model on every step."""
        self._inner_count, self._max_counts = init_counts, max_counts
        self._remainder_counts = max_counts % self._accumulative_counts

    def state_dict(self) -> dict:
        """Return the optimizer's state, the loss scale and the accumulation counter."""
        return super().state_dict() | {
            'scaler': self.scaler.state_dict(),
            'inner_count': self._inner_count,
        }

    def load_state_dict(self, state_dict: dict) -> None:
        """Restore the result of ``state_dict``, or the state of a plain ``OptimWrapper``."""
        state = dict(state_dict)
        self._inner_count = state.pop('inner_count', 0)
        if scaler_state := state.pop('scaler', None):
            self.scaler.load_state_dict(scaler_state)
        # torch moves Adam's `step` to the device by the stored options, so substitute the current.
        state['param_groups'] = [
            stored | {key: group[key] for key in _IMPLEMENTATION_OPTIONS if key in group}
            for stored, group in zip(
                state['param_groups'], self.optimizer.param_groups, strict=True
            )
        ]
        super().load_state_dict(state)
        # A fused optimizer assumes that each moment has the memory layout of its parameter.
        for parameter, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if torch.is_tensor(moment) and moment.ndim > 1 and moment.shape == parameter.shape:
                    moments[name] = torch.empty_like(parameter).copy_(moment)
