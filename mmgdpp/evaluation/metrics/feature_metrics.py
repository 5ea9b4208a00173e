"""Distribution metrics that compare generated and real features."""

from collections.abc import Sequence
from functools import cached_property
from logging import WARNING
from typing import Any

from mmagic.registry import METRICS
from mmengine import print_log
from mmengine.dist import all_gather_object
from torch import Tensor, nn

from mmgdpp.datasets.base import fetch_batch
from mmgdpp.errors import WeightsUnavailableError
from mmgdpp.evaluation import memorization
from mmgdpp.evaluation.chunks import map_chunks
from mmgdpp.evaluation.extractors import Extractor, ExtractorSpec
from mmgdpp.evaluation.measures import (
    NEIGHBORHOOD_MEASURES,
    check_measures,
    compute_measures,
)
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.evaluation.real_features import RealFeatures, load_real_features
from mmgdpp.models.conditioning import get_generated_classes
from mmgdpp.models.sampling import Sampler


@METRICS.register_module()
class FeatureMetrics(SampleMetric):
    """FID, KID, IS, precision, recall, density, coverage, Vendi, NDB and near copies.

    Keys name the extractor and the sample count, as in ``dinov2_98px-2000/fid``. Only values
    with the same prefix are comparable.

    Args:
        features: ``'dinov2'``, ``'inception'``, ``'pixels'``, ``'classifier'``, a timm model
            name, or a module or its config, which receives RGB in [0, 1].
        measures: Names from ``MEASURES``.
        fake_nums: The number of generated samples, and the maximum number of real ones.
        k: The neighbor count of precision, recall, density and coverage.
        weights: A local weights file of a pretrained extractor, used instead of a download.
        input_size: The input side of a pretrained extractor; see ``ExtractorSpec``.
        held_out: Also score held-out real samples, as ``<measure>_real``.
        optional: Download the weights at first use, and skip the metric with a warning if that
            fails.
        **kwargs: As for ``SampleMetric``.

    Attributes:
        latest_features: The generated and real features of the latest evaluation, or None if it
            was skipped.
    """

    def __init__(
        self,
        features: str | dict | nn.Module = 'pixels',
        measures: Sequence[str] = ('fid', 'kid', *NEIGHBORHOOD_MEASURES, 'vendi'),
        fake_nums: int = 2000,
        k: int = 5,
        weights: str | None = None,
        input_size: int | None = None,
        held_out: bool = True,
        optional: bool = False,
        **kwargs: Any,
    ) -> None:
        check_measures(measures, k)
        self.spec = ExtractorSpec(features, input_size, weights)
        self.default_prefix = f'{self.spec.name}-{"all" if fake_nums == -1 else int(fake_nums)}'
        super().__init__(fake_nums, **kwargs)
        self.measures, self.k, self.held_out = measures, k, held_out
        self.optional = optional
        self.latest_features: tuple[Tensor, RealFeatures] | None = None
        self._real_features: RealFeatures | None = None

    def setup(self) -> None:
        if self.optional and not self.spec.weights:
            return
        if extractor := self._extractor:
            samples = fetch_batch(self.dataset, self.select_real_indices(1)).samples
            extractor.check_measures(self.measures, samples)

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        count = self.fake_nums
        if (extractor := self._extractor) is None:
            return {}
        if self._real_features is None:
            self._real_features = load_real_features(
                extractor,
                self.dataset,
                self.select_real_indices(count),
                count if self.held_out else 0,
                self.measures,
                self.k,
                get_generated_classes(self.model),
            )
        real = self._real_features
        fake = map_chunks(
            lambda i, j: extractor.extract_features(sampler.draw_chunk(i, j).samples),
            count,
            'Generated',
        )
        self.latest_features, self.skip_reason = (fake, real), None
        values = compute_measures(
            fake, real.features, self.measures, self.k, extractor.compute_logits
        )
        if 'near_copies' in self.measures:
            chunks = sampler.iter_chunks(min(count, memorization.MAX_QUERIES))
            values |= self._index.summarize(self._index.search(x.samples for x in chunks))
        return values | real.held_out_values | {'real_nums': len(real.indices)}

    @cached_property
    def _extractor(self) -> Extractor | None:
        """The extractor; None on every rank if it is optional and a download failed on any."""
        extractor = reason = None
        try:
            extractor = self.spec.build(self.dataset)
        except WeightsUnavailableError as error:
            if not self.optional:
                raise
            reason = str(error)
        self.skip_reason = next(filter(None, all_gather_object(reason)), None)
        if self.skip_reason:
            print_log(f'Skipping {self.prefix}. {self.skip_reason}', 'current', WARNING)
            return None
        return extractor

    @cached_property
    def _index(self) -> memorization.TrainingImageIndex:
        return memorization.TrainingImageIndex(self.dataset)
