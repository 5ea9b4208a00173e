"""Learning rate schedules."""

from typing import Any

from mmagic.registry import PARAM_SCHEDULERS
from mmengine.optim import OptimWrapper, _ParamScheduler

from mmgdpp.errors import InputError


@PARAM_SCHEDULERS.register_module()
class FinalDecayLR(_ParamScheduler):
    """Multiply the learning rate by a factor that falls linearly to 0 at the end of the run.

    It composes with other schedulers, such as a ``LinearLR`` warm-up.

    Args:
        optimizer: The optimizer or its wrapper.
        share: The final fraction of the schedule over which the factor falls, in (0, 1].
        by_epoch: Whether ``begin`` and ``end`` count epochs.
        **kwargs: ``begin`` and ``end``. ``end`` defaults to ``train_cfg.max_iters``.
    """

    def __init__(
        self, optimizer: OptimWrapper, share: float = 0.5, by_epoch: bool = False, **kwargs: Any
    ) -> None:
        if not 0 < share <= 1:
            raise InputError(f'param_scheduler.share must be in (0, 1], got {share}.')
        self.share = share
        super().__init__(optimizer, 'lr', by_epoch=by_epoch, **kwargs)
        # MMEngine warns if the first step does not update this optimizer, as a generator's may not.
        optimizer._global_step = 0

    def _compute_factor(self, step: int) -> float:
        return min(1, (1 - step / (self.end - self.begin)) / self.share)

    def _get_value(self) -> list[float]:
        previous, current = (self._compute_factor(self.last_step + offset) for offset in (-1, 0))
        # Unless another scheduler has changed the rate, the closed form avoids rounding drift.
        return [
            current * (base if group['lr'] == base * previous else group['lr'] / previous)
            for group, base in zip(self.optimizer.param_groups, self.base_values, strict=True)
        ]
