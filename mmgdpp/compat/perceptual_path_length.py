"""Override of MMagic's ``PerceptualPathLength``, imported on first use because it needs lpips."""

from typing import Any

import lpips
import numpy as np
import torch
from mmagic.evaluation.metrics import ppl
from torch import Tensor

from mmgdpp.compat.overrides import register_override


@register_override
class PerceptualPathLength(ppl.PerceptualPathLength):
    """MMagic's metric, which downloads its network before training and runs on NumPy 2.4."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.percept = lpips.LPIPS(net='vgg', verbose=False)

    def _compute_distance(self, images: Tensor) -> Tensor:
        self.percept.to(images.device)
        return super()._compute_distance(images)

    def compute_metrics(self, fake_results: list[Tensor]) -> dict[str, float]:
        """Return the mean of the distances between their 1st and 99th percentiles."""
        distances = torch.cat(fake_results).numpy()
        low = np.percentile(distances, 1, method='lower')
        high = np.percentile(distances, 99, method='higher')
        return {'ppl_score': float(distances[(low <= distances) & (distances <= high)].mean())}
