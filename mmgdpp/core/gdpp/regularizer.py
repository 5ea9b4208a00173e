"""The GDPP loss with its fixed or automatic weight, as a plain torch module."""

import inspect
from collections.abc import Iterable
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from mmgdpp.core.gdpp.auto_weight import AutoWeight
from mmgdpp.core.gdpp.loss import check_form_options, check_weight, compute_gdpp_terms, sum_terms
from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel
from mmgdpp.errors import InputError

PRETRAINED_RATIO = 30


class GDPPRegularizer(nn.Module):
    """The weighted GDPP term to add to a generator's loss. It has no parameters.

    By default it compares two batches of features. With ``features``, it compares generated
    images with the whole dataset under a frozen network, after one call of ``fit``.

    ``state_dict`` holds the automatic weight and the kernels, but not the network's weights.

    Args:
        weight: ``'auto'`` to derive the weight from ``ratio``, or a fixed weight.
        ratio: With ``weight='auto'``, the norm of the weighted term's gradient divided by that
            of the main loss. Defaults to 1, or to 30 with ``features``.
        distributed: Whether to use the batches of all ranks, if there is a process group.
        features: A timm model name, or a module that maps images in [0, 1] to ``[B, D]``,
            ``[B, D, H, W]`` or a list of those. The module is copied.
        **options: ``form`` and its options, as for ``gdpp_loss``. With ``features``, the options
            of ``PretrainedKernel`` instead.

    Attributes:
        log_vars: Detached scalars of the latest call: ``loss_gdpp``, each unweighted term as
            ``gdpp_<name>`` and, with ``weight='auto'``, ``gdpp_weight``. With ``features``, the
            last two are ``gdpp_pretrained`` and ``gdpp_pretrained_weight``.

    Raises:
        InputError: If an option is invalid, or ``ratio`` is combined with a fixed ``weight``.

    Example:
        >>> regularizer = GDPPRegularizer()
        >>> loss = loss + regularizer(fake, real, main_loss=loss, parameters=generator.parameters())

        >>> regularizer = GDPPRegularizer(features='resnet18.tv_in1k').fit(real_batches)
        >>> loss = loss + regularizer(images, main_loss=loss, parameters=generator.parameters())
    """

    def __init__(
        self,
        weight: float | Literal['auto'] = 'auto',
        ratio: float | None = None,
        distributed: bool = True,
        features: str | nn.Module | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        check_weight_options(weight, ratio)
        self.kernel: PretrainedKernel | None = None
        if features is None:
            check_form_options(**options)
        else:
            check_pretrained_options(options)
            self.kernel = PretrainedKernel(features, distributed, **options)
        self.weight = weight
        self.ratio = (PRETRAINED_RATIO if self.kernel else 1) if ratio is None else ratio
        self.options = {**options, 'distributed': distributed}
        self.auto_weight = AutoWeight(distributed) if weight == 'auto' else None
        self.log_vars: dict[str, Tensor] = {}

    def fit(self, real_batches: Iterable[Tensor]) -> Self:
        """Compute the real kernel for ``features``, and reset the generated one.

        Args:
            real_batches: Batches of real RGB or grayscale images ``[B, C, H, W]`` in [-1, 1], at
                the generator's resolution. With several ranks, each passes an equal share.

        Returns:
            This module.

        Raises:
            InputError: If ``features`` is not set, or a batch is invalid.
        """
        if self.kernel is None:
            raise InputError('GDPPRegularizer.fit requires `features`.')
        moments = self.kernel.compute_moments(real_batches)
        assert self.kernel.features.device
        self.kernel.fit(moments, self.kernel.features.device)
        return self

    def forward(
        self,
        fake: Tensor,
        real: Tensor | None = None,
        main_loss: Tensor | None = None,
        parameters: Iterable[Tensor] = (),
        scaler: torch.amp.GradScaler | None = None,
    ) -> Tensor:
        """Compute the weighted term. Call it once per generator update, before ``backward``.

        Args:
            fake: Features of generated samples, ``[B, …]``. With ``features``, the generated
                images in the format of ``fit``.
            real: Features of real samples, ``[B', …]``. They receive no gradient. Omit it with
                ``features``.
            main_loss: The generator's scalar loss without GDPP. Required by ``weight='auto'``.
            parameters: The generator's parameters. Required by ``weight='auto'``.
            scaler: The gradient scaler of float16 training.

        Returns:
            A scalar to add to ``main_loss``.

        Raises:
            InputError: If the automatic weight lacks ``main_loss`` or trainable ``parameters``.
        """
        terms = self._compute_terms(fake, real)
        loss = sum_terms(terms)
        log_vars = {f'gdpp_{name}': term.detach() for name, term in terms.items()}
        if self.auto_weight is None:
            weighted_loss = loss * float(self.weight)
        else:
            trainable = [parameter for parameter in parameters if parameter.requires_grad]
            if main_loss is None or not trainable:
                raise InputError(
                    "GDPP: weight='auto' requires `main_loss` and the generator's trainable "
                    '`parameters`. Pass both, or set a fixed `weight`.'
                )
            weight = self.ratio * self.auto_weight(main_loss, loss, trainable, scaler)
            weighted_loss = weight * loss
            weight_name = 'gdpp_pretrained_weight' if self.kernel else 'gdpp_weight'
            log_vars = {weight_name: weight, **log_vars}
        self.log_vars = {'loss_gdpp': weighted_loss.detach(), **log_vars}
        return weighted_loss

    def get_extra_state(self) -> dict[str, Any]:
        """Return the state of the automatic weight and of the kernels, where those exist."""
        state = self.auto_weight.state_dict() if self.auto_weight else {}
        return {**state, 'kernel': self.kernel.state_dict()} if self.kernel else state

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Restore the result of ``get_extra_state``."""
        if self.auto_weight and 'balance' in state:
            self.auto_weight.load_state_dict(state)
        if self.kernel and 'kernel' in state:
            self.kernel.load_state_dict(state['kernel'])

    def _compute_terms(self, fake: Tensor, real: Tensor | None) -> dict[str, Tensor]:
        if self.kernel is None:
            if real is None:
                raise InputError('GDPPRegularizer requires `real`, unless `features` is set.')
            return compute_gdpp_terms(fake, real, **self.options)
        if real is not None:
            raise InputError(
                'With `features`, GDPPRegularizer does not take `real`. Pass real images to fit.'
            )
        return {'pretrained': self.kernel(fake)}


def check_weight_options(weight: object, ratio: object) -> None:
    """Raise ``InputError`` unless ``weight`` and ``ratio`` are valid together."""
    if not isinstance(weight, str):
        check_weight('weight', weight)
    elif weight != 'auto':
        raise InputError(f"GDPP: `weight` must be 'auto' or a number, got {weight!r}.")
    if ratio is not None:
        check_weight('ratio', ratio)
        if weight != 'auto':
            raise InputError("GDPP: `ratio` requires weight='auto'. Remove one of the two.")


def check_pretrained_options(names: Iterable[str]) -> None:
    """Raise ``InputError`` unless ``names`` are options of the term on pretrained features."""
    valid_names = ['weight', 'ratio', *list(inspect.signature(PretrainedKernel).parameters)[2:]]
    if unknown_names := [name for name in names if name not in valid_names]:
        raise InputError(
            f'GDPP on pretrained features has no option {unknown_names[0]!r}. '
            f'Its options are {valid_names}.'
        )
