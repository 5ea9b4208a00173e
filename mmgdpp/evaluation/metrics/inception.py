"""MMagic's FID and IS metrics, extended to mmgdpp's datasets, gray images and current SciPy."""

from typing import Any

import numpy as np
import torch
from mmagic.evaluation.metrics import fid, inception_score
from mmengine.model import BaseModel
from torch import Tensor
from torch.utils.data import DataLoader

from mmgdpp.compat.overrides import register_override
from mmgdpp.datasets.base import BatchDataset, select_real_indices, swap_red_blue
from mmgdpp.evaluation.extractors import Extractor
from mmgdpp.evaluation.feature_cache import extract_dataset_features
from mmgdpp.evaluation.functional import compute_frechet_distance


@register_override
class FrechetInceptionDistance(fid.FrechetInceptionDistance):
    """MMagic's FID, with the same arguments, network and keys."""

    def prepare(self, module: BaseModel, dataloader: DataLoader) -> None:
        """Compute the real statistics. MMagic's cache key needs attributes of its datasets."""
        dataset = dataloader.dataset
        if self.inception_pkl is not None or not isinstance(dataset, BatchDataset):
            super().prepare(module, dataloader)
            return
        self.device = module.data_preprocessor.device
        extractor = _UpstreamInceptionExtractor(self).to(self.device).eval()
        # MMagic takes the first real_nums images, which in a class-sorted dataset omits classes.
        count = len(dataset) if self.real_nums == -1 else self.real_nums
        indices = select_real_indices(dataset, count)
        features = extract_dataset_features(extractor, dataset, indices).numpy()
        self.real_mean, self.real_cov = features.mean(0), np.cov(features, rowvar=False)

    def forward_inception(self, image: Tensor) -> Tensor:
        """Compute the features of BGR or gray images ``[B, C, H, W]`` in [0, 255]."""
        return super().forward_inception(image.expand(-1, 3, -1, -1))

    @staticmethod
    def _calc_fid(
        sample_mean: np.ndarray, sample_cov: np.ndarray, real_mean: np.ndarray, real_cov: np.ndarray
    ) -> tuple[float, float, float]:
        """Replace a call of ``scipy.linalg.sqrtm`` that uses its deprecated ``disp`` argument."""
        moments = map(torch.as_tensor, (sample_mean, sample_cov, real_mean, real_cov))
        mean_term, covariance_term = compute_frechet_distance(*moments)
        return mean_term + covariance_term, mean_term, covariance_term


@register_override
class InceptionScore(inception_score.InceptionScore):
    """MMagic's IS, with the same arguments, network and keys."""

    def __init__(self, fake_nums: int = 50000, *args: Any, **kwargs: Any) -> None:
        # MMagic's default is the float 5e4, which it later uses as a slice index.
        super().__init__(int(fake_nums), *args, **kwargs)

    def _preprocess(self, image: Tensor) -> Tensor:
        return super()._preprocess(image.expand(-1, 3, -1, -1))


class _UpstreamInceptionExtractor(Extractor):
    def __init__(self, metric: FrechetInceptionDistance) -> None:
        super().__init__()
        self.network, self._forward_inception = metric.inception, metric.forward_inception

    def forward(self, samples: Tensor) -> Tensor:
        batches = swap_red_blue(samples).split(32)
        return torch.cat([self._forward_inception(images.float()) for images in batches])
