"""Check the images and labels that a user passes to ``GDPPRegularizer``."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from mmgdpp.errors import InputError

_MAX_MAGNITUDE = 1.5  # Resampling overshoots 1; ImageNet's normalization exceeds 2.


def check_images(images: object) -> Tensor:
    """Return ``images``, or raise ``InputError`` unless they are floats ``[B, C, H, W]``."""
    if not isinstance(images, Tensor):
        actual = str(type(images))
    elif images.ndim == 4 and images.is_floating_point() and len(images):
        return images
    else:
        actual = f'{images.dtype} {list(images.shape)}'
    raise InputError(
        f'GDPP on pretrained features requires float images [B, C, H, W] in [-1, 1], got {actual}.'
    )


def check_labels(labels: object, images: Tensor, class_count: int) -> Tensor:
    """Return ``labels`` on the device of ``images``. Their range is checked only on a CPU."""
    is_valid = (
        isinstance(labels, Tensor)
        and labels.shape == (len(images),)
        and not labels.is_floating_point()
        and not (labels.is_cpu and ((labels < 0) | (labels >= class_count)).any())
    )
    if not is_valid:
        raise InputError(
            f'With {class_count} classes or clusters, GDPP requires one integer label from 0 to '
            f'{class_count - 1} for each of the {len(images)} images, got {labels!r:.200}. Give '
            'each call `labels`, and with num_classes, give fit (images, labels) batches.'
        )
    return torch.as_tensor(labels).to(images.device, torch.long)


def check_real_batches(
    batches: Iterable[object], class_count: int
) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Yield the images and labels of each batch, which is images or a dataloader's tuple.

    Raises:
        InputError: If a batch is invalid or, after the last one, the values are not in [-1, 1].
    """
    low, high = torch.inf, -torch.inf
    for batch in batches:
        images, labels = (*batch, None)[:2] if isinstance(batch, list | tuple) else (batch, None)
        images = check_images(images)
        low, high = min(low, float(images.min())), max(high, float(images.max()))
        if max(-low, high) > _MAX_MAGNITUDE:
            break
        labels = labels.cpu() if isinstance(labels, Tensor) else labels
        yield images, check_labels(labels, images, class_count) if class_count else None
    if max(-low, high) > _MAX_MAGNITUDE or (0 <= low < 0.1 and high > 0.5):
        raise InputError(
            f'GDPP requires images in [-1, 1], but the real ones range from {low:.3g} to '
            f'{high:.3g}. Scale them, and the generated ones: 2 * x - 1 converts from [0, 1].'
        )
