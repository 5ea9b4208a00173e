"""GDPP as a registered loss."""

from typing import Any

from mmagic.registry import MODELS
from torch import Tensor, nn

from mmgdpp.core.gdpp.loss import check_form_options, check_weight, gdpp_loss


@MODELS.register_module()
class GDPPLoss(nn.Module):
    """``loss_weight * mmgdpp.gdpp_loss(fake, real)``, over the batches of all ranks.

    Args:
        loss_weight: A fixed weight. ``GDPPRegularizer`` has an automatic one.
        distributed: Set False to use this rank's batch alone.
        **options: ``form`` and its options, as for ``gdpp_loss``.
    """

    def __init__(self, loss_weight: float = 1.0, distributed: bool = True, **options: Any) -> None:
        super().__init__()
        check_weight('loss_weight', loss_weight)
        check_form_options(**options)
        self.loss_weight = loss_weight
        self.options = {**options, 'distributed': distributed}

    def forward(self, fake: Tensor, real: Tensor) -> Tensor:
        """Return the weighted scalar loss of two batches of features ``[B, …]``."""
        return self.loss_weight * gdpp_loss(fake, real, **self.options)
