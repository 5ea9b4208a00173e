"""Distribution metrics that compare generated and real features."""

from collections.abc import Sequence
from functools import cached_property
from logging import WARNING
from typing import Any

import numpy as np
from mmagic.registry import METRICS
from mmengine import print_log
from mmengine.dist import all_gather_object
from torch import Tensor, nn

from mmgdpp.datasets.base import fetch_batch
from mmgdpp.errors import WeightsUnavailableError
from mmgdpp.evaluation.chunks import map_chunks
from mmgdpp.evaluation.class_measures import match_labels
from mmgdpp.evaluation.extractors import Extractor, ExtractorSpec
from mmgdpp.evaluation.measures import HIGHER_IS_BETTER, NEIGHBORHOOD_MEASURES, check_measures
from mmgdpp.evaluation.memorization import MAX_QUERIES
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.evaluation.scorer import GeneratedSamples, Scorer, list_real_classes
from mmgdpp.models.conditioning import get_class_names, get_generated_classes
from mmgdpp.models.sampling import Sampler


@METRICS.register_module()
class FeatureMetrics(SampleMetric):
    """FID, KID, IS, precision, recall, density, coverage, Vendi, NDB and near copies.

    Keys name the extractor and the sample count, as in ``dinov2_98px-2000/fid``. A conditional
    model also gets the accuracies of ``ClassReference``, and values such as ``fid/<class>``.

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
        per_class: False omits the values that use a conditional model's labels.
        **kwargs: As for ``SampleMetric``.

    Attributes:
        latest_features: The generated features of the latest evaluation and the scorer that holds
            the real ones, or None if it was skipped.
    """

    higher_is_better = HIGHER_IS_BETTER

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
        per_class: bool = True,
        **kwargs: Any,
    ) -> None:
        check_measures(measures, k)
        self.spec = ExtractorSpec(features, input_size, weights)
        self.default_prefix = f'{self.spec.name}-{"all" if fake_nums == -1 else int(fake_nums)}'
        super().__init__(fake_nums, **kwargs)
        self.measures, self.k, self.held_out = measures, k, held_out
        self.optional, self.per_class = optional, per_class
        self.latest_features: tuple[Tensor, Scorer] | None = None
        self._scorer: Scorer | None = None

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
        self._scorer = self._scorer or Scorer(
            extractor,
            self.dataset,
            self.select_real_indices(count),
            count if self.held_out else 0,
            self.measures,
            self.k,
            get_generated_classes(self.model),
        )
        fake = map_chunks(
            lambda i, j: extractor.extract_features(sampler.draw_chunk(i, j).samples),
            count,
            'Generated',
        )
        self.latest_features, self.skip_reason = (fake, self._scorer), None
        query_rows = np.arange(min(count, MAX_QUERIES))
        batches = (batch.samples for batch in sampler.iter_chunks(len(query_rows)))
        samples = GeneratedSamples(fake, self._draw_labels(sampler), query_rows, batches)
        return self._scorer.score_samples(samples).values

    def get_conditions(self) -> dict[str, Any]:
        extractor = self.spec.describe(self._scorer.extractor) if self._scorer else {}
        return super().get_conditions() | extractor | {'k': self.k}

    def _draw_labels(self, sampler: Sampler) -> Tensor | None:
        """Return the real class index of each generated sample, if the model is conditional."""
        if not (self.per_class and sampler.classes):
            return None
        labels = sampler.draw_inputs(self.fake_nums)[1]
        assert labels is not None
        class_names = get_class_names(self.model)
        return match_labels(labels.cpu(), class_names, list_real_classes(self.dataset))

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
