"""The fixed or automatic weight of a term that is added to a generator's loss."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor

from mmgdpp.core.gdpp.auto_weight import AutoWeight
from mmgdpp.core.gdpp.loss import check_weight
from mmgdpp.errors import InputError


class LossWeight:
    """A number, or the weight that gives a term ``ratio`` times the main loss's gradient norm.

    Args:
        weight: ``'auto'`` to derive the weight from ``ratio``, or a fixed weight.
        ratio: With ``weight='auto'``, the ratio of the two gradient norms.
        default_ratio: The ratio to use if ``ratio`` is None.
        distributed: Whether to average the gradients over all ranks.

    Attributes:
        auto_weight: The measured weight for a ratio of 1, or None if the weight is fixed.

    Raises:
        InputError: If a value is invalid, or ``ratio`` is combined with a fixed ``weight``.
    """

    def __init__(
        self,
        weight: float | Literal['auto'] = 'auto',
        ratio: float | None = None,
        default_ratio: float = 1,
        distributed: bool = True,
    ) -> None:
        if not isinstance(weight, str):
            check_weight('weight', weight)
        elif weight != 'auto':
            raise InputError(f"GDPP: `weight` must be 'auto' or a number, got {weight!r}.")
        if ratio is not None:
            check_weight('ratio', ratio)
            if weight != 'auto':
                raise InputError("GDPP: `ratio` requires weight='auto'. Remove one of the two.")
        self.weight, self.ratio = weight, default_ratio if ratio is None else ratio
        self.auto_weight = AutoWeight(distributed) if weight == 'auto' else None

    def compute(
        self,
        loss: Tensor,
        main_loss: Tensor | None,
        parameters: Iterable[Tensor],
        scaler: torch.amp.GradScaler | None = None,
    ) -> Tensor | float:
        """Return the weight of ``loss`` in this generator update.

        Raises:
            InputError: If the automatic weight lacks ``main_loss`` or trainable ``parameters``.
        """
        if self.auto_weight is None:
            return float(self.weight)
        is_due = self.auto_weight.is_update_due()  # Only a measurement needs the parameters.
        trainable = [p for p in parameters if p.requires_grad] if is_due else []
        if main_loss is None or (is_due and not trainable):
            raise InputError(
                "GDPP: weight='auto' requires `main_loss` and the generator's trainable "
                '`parameters`. Pass both, or set a fixed `weight`.'
            )
        return self.ratio * self.auto_weight(main_loss, loss, trainable, scaler)

    def get_current(self, device: torch.device) -> Tensor | float:
        """Return the latest weight. An automatic one is 0 before its first measurement."""
        if self.auto_weight is None:
            return float(self.weight)
        return self.ratio * self.auto_weight.weight.to(device)

    def state_dict(self) -> dict[str, Any]:
        """Return the state of the automatic weight; empty for a fixed one."""
        return self.auto_weight.state_dict() if self.auto_weight else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``. An automatic weight that is not stored is measured again."""
        if self.auto_weight and 'balance' in state:
            self.auto_weight.load_state_dict(state)
