"""MMagic's MS-SSIM metric, extended to images under 32 pixels and to odd sample counts."""

import torch
from mmagic.evaluation.metrics.ms_ssim import ms_ssim
from torch import Tensor

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.constraints import Seed
from mmgdpp.datasets.base import Batch
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.evaluation.metrics.swd import upsample_to_minimum
from mmgdpp.models.sampling import Sampler


@register_override
class MultiScaleStructureSimilarity(SampleMetric):
    """The mean MS-SSIM of pairs of generated images, as ``avg``; 1 if all are identical.

    The arguments are MMagic's, plus ``seed`` and ``min_steps``; see ``SampleMetric``. ``fake_key``,
    ``need_cond_input`` and ``collect_device`` configure MMagic's sampling loop, which is not
    used, so they have no effect.
    """

    default_prefix = 'ms-ssim'
    higher_is_better = False

    def __init__(
        self,
        fake_nums: int,
        fake_key: str | None = None,
        need_cond_input: bool = False,
        sample_model: str = 'ema',
        collect_device: str = 'cpu',
        prefix: str | None = None,
        seed: Seed = 0,
        min_steps: int = 0,
    ) -> None:
        super().__init__(fake_nums, sample_model, prefix, seed, min_steps)

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        return {'avg': float(self.map_fake_chunks(sampler, _compare_pairs).mean())}


def _compare_pairs(batch: Batch) -> Tensor:
    images = upsample_to_minimum(batch.samples, 32).permute(0, 2, 3, 1).numpy()
    if len(images) < 2:
        return torch.empty(0, dtype=torch.float64)
    return torch.from_numpy(ms_ssim(images[:-1:2], images[1::2], reduce_mean=False))
