"""Draw the labels of MMagic's conditional GANs without reading from the device.

MMagic checks the range of the labels that it has just drawn, which prevents graph capture.
"""

import torch
from mmagic.models.base_models import BaseConditionalGAN
from mmagic.utils.typing import LabelVar
from torch import Tensor


def install() -> None:
    """Replace ``BaseConditionalGAN.label_fn`` for calls without a ``label``."""
    upstream_label_fn = BaseConditionalGAN.label_fn

    def label_fn(model: BaseConditionalGAN, label: LabelVar = None, num_batches: int = 1) -> Tensor:
        if label is not None or not model.num_classes:
            return upstream_label_fn(model, label, num_batches)
        return torch.randint(model.num_classes, (num_batches,)).to(model.device)

    BaseConditionalGAN.label_fn = label_fn
