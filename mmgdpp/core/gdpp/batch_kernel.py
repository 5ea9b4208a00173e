"""GDPP between two batches of features, with its options bound."""

from typing import Any, NoReturn

from torch import Tensor

from mmgdpp.core.gdpp.loss import check_form_options, compute_gdpp_terms
from mmgdpp.errors import InputError


class BatchKernel:
    """Compares a generated batch with a real one. It has no state.

    Args:
        distributed: Whether to use the batches of all ranks.
        form: The loss form, as for ``gdpp_loss``.
        **options: The form's options.

    Raises:
        InputError: If ``form`` does not exist or does not accept ``options``.
    """

    name, default_ratio = 'gdpp', 1

    def __init__(self, distributed: bool = True, form: str = 'logdet', **options: Any) -> None:
        check_form_options(form, **options)
        self.distributed, self.form, self.options = distributed, form, options

    def compute_terms(
        self, fake: Tensor, real: Tensor | None, labels: Tensor | None = None, update: bool = True
    ) -> dict[str, Tensor]:
        """Return the named terms of the loss of the features ``[B, …]``."""
        if real is None:
            raise InputError('GDPPRegularizer requires `real`, unless `features` is set.')
        if labels is not None:
            raise InputError('GDPPRegularizer takes `labels` only with `features`.')
        return compute_gdpp_terms(fake, real, self.form, self.distributed, **self.options)

    def fit(self, real_batches: object) -> NoReturn:
        """Raise ``InputError``: each call receives its own real batch."""
        raise InputError('GDPPRegularizer.fit requires `features`.')

    def state_dict(self) -> dict[str, Any]:
        """Return an empty state."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Do nothing."""
