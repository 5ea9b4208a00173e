"""The GDPP loss with its fixed or automatic weight, as a plain torch module."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from mmgdpp.core.gdpp.batch_kernel import BatchKernel
from mmgdpp.core.gdpp.loss import sum_terms
from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel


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
            of ``PretrainedKernel`` instead, such as ``num_classes`` or ``num_clusters``.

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
        self.kernel: BatchKernel | PretrainedKernel = (
            BatchKernel(distributed, **options)
            if features is None
            else PretrainedKernel(features, distributed, **options)
        )
        self.weight = LossWeight(weight, ratio, self.kernel.default_ratio, distributed)
        self.log_vars: dict[str, Tensor] = {}

    def fit(self, real_batches: Iterable[Tensor | Sequence[Tensor]]) -> Self:
        """Compute the real kernel for ``features``, and reset the generated one.

        Args:
            real_batches: Batches of real RGB or grayscale images ``[B, C, H, W]`` in [-1, 1], at
                the generator's resolution, or ``(images, labels)`` pairs. The labels are used only
                with ``num_classes``. With several ranks, each passes equally many images.

        Returns:
            This module.

        Raises:
            InputError: If ``features`` is not set, or a batch is invalid.
        """
        self.kernel.fit(real_batches)
        return self

    def forward(
        self,
        fake: Tensor,
        real: Tensor | None = None,
        main_loss: Tensor | None = None,
        parameters: Iterable[Tensor] = (),
        scaler: torch.amp.GradScaler | None = None,
        labels: Tensor | None = None,
    ) -> Tensor:
        """Compute the weighted term. Call it once per generator update, before ``backward``.

        In evaluation mode or under ``no_grad``, the term is that of this batch alone at the current
        weight, and no state changes.

        Args:
            fake: Features of generated samples, ``[B, …]``. With ``features``, the generated
                images in the format of ``fit``.
            real: Features of real samples, ``[B', …]``. They receive no gradient. Omit it with
                ``features``.
            main_loss: The generator's scalar loss without GDPP. Required by ``weight='auto'``.
            parameters: The generator's parameters. Required by ``weight='auto'``.
            scaler: The gradient scaler of float16 training.
            labels: The class or cluster that each generated image was conditioned on, ``[B]``.

        Returns:
            A scalar to add to ``main_loss``.

        Raises:
            InputError: If the automatic weight lacks ``main_loss`` or trainable ``parameters``.
        """
        is_update = self.training and torch.is_grad_enabled()
        terms = self.kernel.compute_terms(fake, real, labels, is_update)
        loss = sum_terms(terms)
        weight = (
            self.weight.compute(loss, main_loss, parameters, scaler)
            if is_update
            else self.weight.get_current(loss.device)
        )
        weighted_loss = loss * weight
        self.log_vars = {
            'loss_gdpp': weighted_loss.detach(),
            **({f'{self.kernel.name}_weight': weight} if isinstance(weight, Tensor) else {}),
            **{f'gdpp_{name}': term.detach() for name, term in terms.items()},
        }
        return weighted_loss

    def get_extra_state(self) -> dict[str, Any]:
        """Return the state of the automatic weight and of the kernels, where those exist."""
        kernel_state = self.kernel.state_dict()
        return self.weight.state_dict() | ({'kernel': kernel_state} if kernel_state else {})

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Restore the result of ``get_extra_state``."""
        self.weight.load_state_dict(state)
        if 'kernel' in state:
            self.kernel.load_state_dict(state['kernel'])
