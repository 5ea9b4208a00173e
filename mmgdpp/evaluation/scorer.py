"""Score sets of generated features against one real dataset."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.base import AnyDataset, get_labels, list_class_names, select_real_indices
from mmgdpp.evaluation import measures as measure_functions
from mmgdpp.evaluation.class_measures import NO_CLASS, ClassReference, group_rows
from mmgdpp.evaluation.extractors import Extractor
from mmgdpp.evaluation.feature_cache import extract_dataset_features
from mmgdpp.evaluation.functional import NeighborhoodMetrics
from mmgdpp.evaluation.memorization import NearestImages, TrainingImageIndex

# The range of the number of real samples that the probe gets of a class, if the data has them.
_MIN_CLASS_QUOTA, _MAX_CLASS_QUOTA = 10, 100


@dataclass(frozen=True)
class GeneratedSamples:
    """The input of ``Scorer.score_samples``.

    Attributes:
        features: ``[N, D]``.
        labels: Indices ``[N]`` of real classes, as from ``match_labels``, or None.
        query_rows: The rows that are checked for near copies.
        query_batches: Their images. They are read only for ``near_copies``.
    """

    features: Tensor
    labels: Tensor | None
    query_rows: np.ndarray
    query_batches: Iterable[Tensor]


@dataclass
class Measurement:
    """Metric values, and the per-sample results behind them. What was not measured is None.

    Attributes:
        samples: The generated samples.
        values: The values, keyed without a prefix.
        neighborhoods: The comparison of the rows that ``select_equal_rows`` returns.
        nearest_images: The nearest real image of each of ``samples.query_rows``.
        predictions: The class that a trusted probe gives each sample.
    """

    samples: GeneratedSamples
    values: dict[str, float] = field(default_factory=dict)
    neighborhoods: NeighborhoodMetrics | None = None
    nearest_images: NearestImages | None = None
    predictions: Tensor | None = None


class Scorer:
    """Extracts the real features and their held-out references once, for any number of scores.

    Args:
        extractor: The extractor.
        dataset: The real data.
        indices: The real samples that generated ones are compared with.
        held_out_count: The number of held-out samples; 0 for no reference. If the dataset lacks
            that many outside ``indices``, the reference compares two smaller parts.
        measures: As for ``compute_measures``.
        k: As for ``compute_measures``.
        classes: If given, only these real classes are generated.

    Attributes:
        features: The features of the samples at ``indices``.
        held_out_values: The result of ``compute_held_out_measures``.
    """

    def __init__(
        self,
        extractor: Extractor,
        dataset: AnyDataset,
        indices: np.ndarray,
        held_out_count: int,
        measures: Collection[str],
        k: int,
        classes: Sequence[int] = (),
    ) -> None:
        self.extractor, self.dataset, self.indices = extractor, dataset, indices
        self.measures, self.k, self._classes = measures, k, classes
        self._pool_indices = indices
        self.features = self._pool = extract_dataset_features(extractor, dataset, indices)
        candidates = select_real_indices(dataset, len(indices) + held_out_count, classes)
        self._extend_pool(candidates[~np.isin(candidates, indices)][:held_out_count], 'Held out')
        self.held_out_values = measure_functions.compute_held_out_measures(
            self._pool, held_out_count, len(indices), measures, k, extractor.compute_logits
        )

    def score_samples(
        self, samples: GeneratedSamples, has_class_ratios: bool = False
    ) -> Measurement:
        """Compute the measures, and those of each class if ``samples`` has labels."""
        result, fake = Measurement(samples), samples.features
        if set(self.measures) & set(measure_functions.NEIGHBORHOOD_MEASURES):
            result.neighborhoods = measure_functions.compare_subsets(fake, self.features, self.k)
        options = self.measures, self.k, self.extractor.compute_logits, result.neighborhoods
        result.values = measure_functions.compute_measures(fake, self.features, *options)
        if 'near_copies' in self.measures:
            result.nearest_images = self._image_index.search(samples.query_batches)
            result.values |= self._image_index.summarize(result.nearest_images)
        result.values |= self.held_out_values | {'real_nums': len(self.indices)}
        if (has_class_ratios or samples.labels is not None) and self.class_reference:
            self._score_classes(result, self.class_reference, has_class_ratios)
        return result

    @cached_property
    def class_reference(self) -> ClassReference | None:
        """The real classes and their probe; None if the data has fewer than two classes."""
        labels = get_labels(self.dataset)
        if labels is None or len(np.unique(labels)) < 2 or labels.min() < 0:
            return None
        class_names = list_real_classes(self.dataset)
        # A random subset has too few samples of a rare class, and none of an excluded one.
        quota = np.clip(len(self._pool) // len(class_names), _MIN_CLASS_QUOTA, _MAX_CLASS_QUOTA)
        deficits = quota - np.bincount(labels[self._pool_indices], minlength=len(class_names))
        unused = np.random.default_rng(0).permutation(len(labels))
        unused = unused[~np.isin(unused, self._pool_indices)]
        unused = unused[labels[unused].argsort(kind='stable')]
        ranks = np.arange(len(unused)) - np.searchsorted(labels[unused], labels[unused])
        self._extend_pool(unused[ranks < deficits[labels[unused]]], 'Rare classes')
        generated = labels[np.isin(labels, self._classes)] if self._classes else labels
        proportions = np.bincount(generated, minlength=len(class_names)) / len(generated)
        pool_labels = torch.from_numpy(labels[self._pool_indices])
        return ClassReference(self._pool, pool_labels, class_names, torch.from_numpy(proportions))

    @cached_property
    def _image_index(self) -> TrainingImageIndex:
        return TrainingImageIndex(self.dataset)

    def _extend_pool(self, indices: np.ndarray, description: str) -> None:
        if len(indices):
            features = extract_dataset_features(self.extractor, self.dataset, indices, description)
            self._pool = torch.cat([self._pool, features])
            self._pool_indices = np.concatenate([self._pool_indices, indices])

    def _score_classes(
        self, result: Measurement, reference: ClassReference, has_ratios: bool
    ) -> None:
        samples, names, values = result.samples, reference.class_names, result.values
        values['probe_accuracy'] = reference.accuracy
        if reference.is_trusted:
            result.predictions = reference.probe.predict(samples.features)
            ratios = reference.compute_ratios(result.predictions) if has_ratios else {}
            values |= {f'class_ratio/{names[index]}': ratio for index, ratio in ratios.items()}
        if (labels := samples.labels) is None:
            return
        if result.predictions is not None:
            rows = labels != NO_CLASS
            values |= reference.compute_accuracies(
                samples.features[rows], labels[rows], result.predictions[rows]
            )
        values |= reference.compute_distances(samples.features, labels, self.measures, self.k)
        if result.nearest_images is not None:
            is_copy = result.nearest_images.is_near_copy
            real_fractions = self._image_index.real_class_fractions
            for index, rows in group_rows(labels[samples.query_rows]):
                values[f'near_copies/{names[index]}'] = float(is_copy[rows].float().mean())
                if index in real_fractions:
                    values[f'near_copies_real/{names[index]}'] = real_fractions[index]


def list_real_classes(dataset: AnyDataset) -> list[str]:
    """Return the name of each class, or its index if it has none; ``[]`` for unlabeled data."""
    if (labels := get_labels(dataset)) is None:
        return []
    names = list(map(str, list_class_names(dataset)))
    return names + list(map(str, range(len(names), int(labels.max()) + 1)))
