"""Mode coverage of a Gaussian mixture."""

from typing import Any, ClassVar

from mmagic.registry import METRICS

from mmgdpp.datasets import GaussianMixture
from mmgdpp.errors import InputError
from mmgdpp.evaluation.functional import compute_mixture_metrics
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.models.sampling import Sampler


@METRICS.register_module()
class MixtureModes(SampleMetric):
    """Reports ``modes``, ``high_quality``, ``spread`` and ``kl`` on a ``GaussianMixture``.

    Args:
        fake_nums: The number of generated points.
        **kwargs: As for ``SampleMetric``.
    """

    default_prefix = 'mixture'
    higher_is_better: ClassVar = {'modes': True, 'high_quality': True, 'kl': False}

    def __init__(self, fake_nums: int = 2500, **kwargs: Any) -> None:
        super().__init__(fake_nums, **kwargs)

    def setup(self) -> None:
        if not isinstance(self.dataset, GaussianMixture):
            raise InputError('MixtureModes needs a GaussianMixture. For images, use ClassModes.')

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        assert isinstance(self.dataset, GaussianMixture)
        points = self.map_fake_chunks(sampler, lambda batch: batch.samples)
        return compute_mixture_metrics(points, self.dataset.mixture, self.dataset.probabilities)
