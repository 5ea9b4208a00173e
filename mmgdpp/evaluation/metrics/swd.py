"""MMagic's SWD metric, extended to small datasets, small images and a growing PGGAN."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from mmagic.evaluation.metrics import swd
from torch import Tensor

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.constraints import Seed
from mmgdpp.datasets.base import Batch
from mmgdpp.evaluation.functional import compute_sliced_wasserstein
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.models.sampling import Sampler

# 128 patches from each of 16,384 images, as in the PGGAN paper. More images get fewer each.
_MAX_PATCHES = 2**21
_PATCH_SIZE = 7
# A smaller standard deviation is rounding error in a constant channel.
_MIN_STD = 1e-5


def upsample_to_minimum(images: Tensor, size: int) -> Tensor:
    """Convert images ``[B, C, H, W]`` to float, resizing them to ``size`` if a side is smaller."""
    images = images.float()
    return images if min(images.shape[2:]) >= size else F.interpolate(images, size, mode='bilinear')


@register_override
class SlicedWassersteinDistance(SampleMetric):
    """1000 x SWD at up to four Laplacian pyramid levels down to 16 pixels, and their ``avg``.

    It compares ``fake_nums`` images of each kind, or as many as the dataset has. The arguments
    are MMagic's, plus ``seed`` and ``min_steps``; see ``SampleMetric``. ``image_shape`` is read
    from the data. ``fake_key``, ``real_key``, ``collect_device`` and ``need_cond_input`` configure
    MMagic's sampling loop, which is not used, so they have no effect.
    """

    default_prefix = 'swd'
    higher_is_better = False

    def __init__(
        self,
        fake_nums: int,
        image_shape: Sequence[int] = (),
        fake_key: str | None = None,
        real_key: str | None = 'gt_img',
        sample_model: str = 'ema',
        collect_device: str = 'cpu',
        prefix: str | None = None,
        need_cond_input: bool = False,
        seed: Seed = 0,
        min_steps: int = 0,
    ) -> None:
        super().__init__(fake_nums, sample_model, prefix, seed, min_steps)

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        indices = self.select_real_indices(self.fake_nums)
        size = max(16, sampler.shape[1])
        level_count = min(4, (size // 16).bit_length())
        patch_count = max(1, min(128, _MAX_PATCHES // len(indices)))
        values = {}
        for level in range(level_count):  # All four levels at once take 10 GB at 16,384 images.
            descriptors = (
                _extract_descriptors(batches, level, level_count, patch_count)
                for batches in (self.iter_real_chunks(indices), sampler.iter_chunks(len(indices)))
            )
            distance = compute_sliced_wasserstein(next(descriptors), next(descriptors))
            values[str(size >> level)] = 1000 * distance
        return values | {'avg': sum(values.values()) / level_count}


def _extract_descriptors(
    batches: Iterable[Batch], level: int, level_count: int, patches_per_image: int
) -> Tensor:
    """Return random patches of one pyramid level, standardized per channel, as ``[P, 147]``."""
    chunks = []
    for samples in (samples for batch in batches for samples in batch.samples.split(32)):
        images = (upsample_to_minimum(samples, 16) / 127.5 - 1).expand(-1, 3, -1, -1)
        pyramid = swd.laplacian_pyramid(images, level_count - 1, swd.get_gaussian_kernel())
        band = pyramid[level].contiguous()
        chunks.append(swd.get_descriptors_for_minibatch(band, _PATCH_SIZE, patches_per_image))
    patches = torch.cat(chunks)
    std, mean = torch.std_mean(patches, (0, 2, 3), keepdim=True)
    return patches.sub_(mean).div_(torch.where(std > _MIN_STD, std, torch.inf)).flatten(1)
