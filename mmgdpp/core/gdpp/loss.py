"""The GDPP loss (Elfeki et al. 2019): make a generated batch as diverse as a real one.

A form is a function from two feature matrices to named terms. To add one, write
``(fake, real, distributed, <options>) -> {name: scalar}`` and add a row to ``FORMS``.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from mmgdpp.core.distributed import get_world_size
from mmgdpp.core.gdpp.logdet import compute_logdet_terms
from mmgdpp.core.gdpp.spectral import compute_determinant_terms, compute_eq4_terms
from mmgdpp.core.linalg import flatten_features
from mmgdpp.errors import InputError

FORMS: dict[str, Callable[..., dict[str, Tensor]]] = {
    'logdet': compute_logdet_terms,
    'dual': partial(compute_eq4_terms, dual=True),
    # Eq. 4 as printed, and the ablations of Table 2.
    'paper': compute_eq4_terms,
    'determinant': compute_determinant_terms,
    'magnitude': partial(compute_eq4_terms, structure=False),
    'structure': partial(compute_eq4_terms, magnitude=False),
    'unnormalized': partial(compute_eq4_terms, normalize=False),
}


def get_form(form: str) -> Callable[..., dict[str, Tensor]]:
    """Return the function of ``form``, or raise ``InputError`` with the valid names."""
    if form not in FORMS:
        raise InputError(f'No GDPP form {form!r}. Choose from: {", ".join(FORMS)}.')
    return FORMS[form]


def check_form_options(form: str = 'logdet', **options: Any) -> None:
    """Raise ``InputError`` unless ``form`` exists and accepts ``options``."""
    parameters = list(inspect.signature(get_form(form)).parameters.values())
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        valid_names = [parameter.name for parameter in parameters[3:]]
        if unknown_names := [name for name in options if name not in valid_names]:
            raise InputError(
                f'The GDPP form {form!r} has no option {unknown_names[0]!r}. Its options are '
                f'{valid_names}; see docs/gdpp.md for those of the hook.'
            )
    compute_gdpp_terms(torch.eye(2), torch.eye(2), form, **options)  # The form checks the values.


def check_weight(name: str, value: object) -> None:
    """Raise ``InputError`` unless ``value``, the parameter ``name``, is finite and >= 0."""
    if not (isinstance(value, int | float) and 0 <= value < torch.inf):
        raise InputError(f'GDPP: `{name}` must be finite and >= 0, got {value!r}.')


def compute_gdpp_terms(
    fake: Tensor, real: Tensor, form: str = 'logdet', distributed: bool = False, **options: Any
) -> dict[str, Tensor]:
    """Compute the named scalar terms whose sum is ``gdpp_loss``, from the same arguments."""
    compute_terms = get_form(form)
    if min(fake.ndim, real.ndim) < 2 or not 0 < fake.shape[1:].numel() == real.shape[1:].numel():
        raise InputError(
            'GDPP needs features [B, …] with the same number of values for each sample, got '
            f'{list(fake.shape)} (fake) and {list(real.shape)} (real).'
        )
    if min(len(fake), len(real)) * (get_world_size() if distributed else 1) < 2:
        raise InputError(
            f'GDPP needs at least 2 samples in each batch, got {len(fake)} fake and '
            f'{len(real)} real. Increase the batch size.'
        )
    dtype = torch.float64 if torch.float64 in (fake.dtype, real.dtype) else torch.float32
    with torch.autocast(fake.device.type, enabled=False):
        fake, real = flatten_features(fake).to(dtype), real.detach().flatten(1).to(dtype)
        return compute_terms(fake, real, distributed and get_world_size() > 1, **options)


def gdpp_loss(
    fake: Tensor, real: Tensor, form: str = 'logdet', distributed: bool = False, **options: Any
) -> Tensor:
    """Compute the divergence between the DPP kernels of a generated and a real batch.

    It is computed in float32 (float64 for such input), also under autocast.

    Args:
        fake: Features ``[B, …]`` of generated samples, B >= 2.
        real: Features of real samples; B may differ. They are the target, and get no gradient.
        form: ``'logdet'``, the default; ``'dual'``, Eq. 4 on the feature-space kernel;
            ``'paper'``, Eq. 4 as printed; or an ablation of Table 2: ``'determinant'``,
            ``'magnitude'``, ``'structure'`` or ``'unnormalized'``.
        distributed: Use the batches of all ranks. The gradient is correct once it is averaged
            over the ranks, as DDP does.
        **options: ``alpha``, ``max_features`` and ``standardize``, for ``'logdet'``.

    Returns:
        A scalar to add to the generator's loss.

    Raises:
        InputError: If ``form`` is unknown, the feature sizes differ, or B < 2.
    """
    return sum_terms(compute_gdpp_terms(fake, real, form, distributed, **options))


def sum_terms(terms: dict[str, Tensor]) -> Tensor:
    """Sum the values of ``terms``. A single term is returned without a tensor operation."""
    first, *others = terms.values()
    return sum(others, first)
