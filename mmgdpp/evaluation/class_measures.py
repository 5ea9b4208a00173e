"""Measures of each class: its proportion, its label accuracy, its distance and its coverage."""

import logging
import math
from collections.abc import Collection, Sequence
from functools import cached_property

import torch
from torch import Tensor

from mmgdpp.evaluation.functional import probe
from mmgdpp.evaluation.measures import compute_measures, permute_indices, select_equal_rows
from mmgdpp.utils.device import get_device
from mmgdpp.utils.directory_names import build_directory_names
from mmgdpp.utils.log import log_message

MIN_CLASS_SAMPLES = 8  # A class with fewer has no values of its own.
NO_CLASS = -1
_MIN_TRUSTED_RECALL = 0.25
_MAX_IGNORED_LABEL_GAIN = 0.2  # The fraction of the way from chance to the real accuracy.


class ClassReference:
    """Labeled real features, and a linear probe with its cross-validated accuracy.

    Args:
        features: Real features ``[M, D]``.
        labels: Their class indices ``[M]``.
        class_names: The name of each of the C classes.
        proportions: The fraction ``[C]`` of the real data that each class should have among the
            generated samples; 0 for a class that is not generated.

    Attributes:
        predictions: The held-out prediction for each real sample.
        recalls: The held-out accuracy of each class; NaN if it has no sample.
        accuracy: The held-out balanced accuracy.
        is_trusted: Whether the probe is accurate enough to give figures.
    """

    def __init__(
        self, features: Tensor, labels: Tensor, class_names: Sequence[str], proportions: Tensor
    ) -> None:
        self.features, self.labels = features, labels
        self.class_names, self.proportions = class_names, proportions
        self._class_count = len(class_names)
        self._class_sizes = torch.bincount(labels, minlength=self._class_count)
        self.predictions = probe.predict_held_out(
            features.to(get_device()), labels, self._class_count
        )
        self.recalls = probe.compute_recalls(self.predictions, labels, self._class_count)
        self.accuracy = float(self.recalls.nanmean())
        # A dataset may name classes that it lacks, and the probe never predicts those.
        present_sizes = self._class_sizes[self._class_sizes > 0]
        self.is_trusted = probe.is_classifier_trusted(self.accuracy, present_sizes)
        if not self.is_trusted:
            warn_weak_classifier('A linear probe on these features', self.accuracy)

    @cached_property
    def probe(self) -> probe.LinearProbe:
        """The probe of all real features."""
        return _fit_probe(self.features, self.labels, self._class_count)

    @cached_property
    def confusion(self) -> Tensor:
        """``[C, C]``: row c is the distribution of the held-out predictions for class c."""
        shape = self._class_count, self._class_count
        pairs = self.labels * self._class_count + self.predictions
        counts = torch.bincount(pairs, minlength=math.prod(shape)).view(shape)
        return counts.double() / self._class_sizes.clamp_min(1)[:, None]

    def compute_ratios(self, predictions: Tensor) -> dict[int, float]:
        """Return each class's generated proportion over its real one, by class index.

        A class is omitted if it is not generated, or if the probe rarely recognizes it.
        """
        counts = torch.bincount(predictions, minlength=self._class_count)
        ratios = probe.estimate_class_proportions(self.confusion, counts) / self.proportions
        is_measured = (self.proportions > 0) & (self.recalls >= _MIN_TRUSTED_RECALL)
        return {i: round(float(ratios[i]), 4) for i in is_measured.nonzero()[:, 0].tolist()}

    def compute_accuracies(
        self, fake: Tensor, labels: Tensor, predictions: Tensor
    ) -> dict[str, float]:
        """Return ``label_accuracy`` and ``synthetic_train_accuracy``, with their references.

        Args:
            fake: Generated features ``[N, D]``.
            labels: The class that each sample was meant to have, ``[N]``.
            predictions: The class that the probe gives it, ``[N]``.
        """
        recalls = probe.compute_recalls(predictions, labels, self._class_count)
        is_shared = ~recalls.isnan() & ~self.recalls.isnan()
        if not is_shared.any():
            return {}
        values = {
            'label_accuracy': float(recalls[is_shared].mean()),
            'label_accuracy_real': float(self.recalls[is_shared].mean()),
        }
        warn_if_labels_are_ignored(predictions, labels, values['label_accuracy_real'])
        if is_shared.sum() > 1:
            values |= self._compute_training_accuracies(fake, labels, is_shared)
        for index, _ in group_rows(labels):
            if self.recalls[index] >= _MIN_TRUSTED_RECALL:
                name = self.class_names[index]
                values[f'label_accuracy/{name}'] = float(recalls[index])
                values[f'label_accuracy_real/{name}'] = float(self.recalls[index])
        return values

    def compute_distances(
        self, fake: Tensor, labels: Tensor, measures: Collection[str], k: int
    ) -> dict[str, float]:
        """Return ``fid`` and ``coverage`` of each class, if they are among ``measures``.

        Both depend strongly on a class's few samples. So some real samples are held out, and
        they and equally many generated ones are compared with the remaining real samples.
        """
        measures = {'fid', 'coverage'}.intersection(measures)
        real_groups, values = dict(group_rows(self.labels)), {}
        for index, rows in group_rows(labels) if measures else ():
            if (real_rows := real_groups.get(index)) is None:
                continue
            count = min(len(rows), len(real_rows) // 2)
            real = self.features[real_rows[permute_indices(len(real_rows))]]
            generated = fake[rows[select_equal_rows(len(rows), count)]]
            # With fewer samples, each neighborhood would span the whole class.
            valid_measures = measures if count > k + 1 else measures - {'coverage'}
            for suffix, subset in (('', generated), ('_real', real[:count])):
                for name, value in compute_measures(
                    subset, real[count:], valid_measures, k
                ).items():
                    values[f'{name}{suffix}/{self.class_names[index]}'] = value
        return values

    def _compute_training_accuracies(
        self, fake: Tensor, labels: Tensor, is_shared: Tensor
    ) -> dict[str, float]:
        """Train on the generated samples or on real ones, and test on real ones."""
        rows, real_rows, class_count = is_shared[labels], is_shared[self.labels], self._class_count
        real, real_labels = self.features[real_rows], self.labels[real_rows]
        synthetic = _fit_probe(fake[rows], labels[rows], class_count).predict(real)
        held_out = self.predictions
        if not real_rows.all():  # Fewer classes are easier to separate.
            held_out = probe.predict_held_out(real.to(get_device()), real_labels, class_count)
        return {
            f'synthetic_train_accuracy{suffix}': float(
                probe.compute_recalls(predictions, real_labels, class_count).nanmean()
            )
            for suffix, predictions in (('', synthetic), ('_real', held_out))
        }


def group_rows(labels: Tensor) -> list[tuple[int, Tensor]]:
    """Return each class that has ``MIN_CLASS_SAMPLES`` rows in ``labels``, and those rows."""
    classes, counts = labels.unique(return_counts=True)
    groups = zip(classes.tolist(), labels.argsort(stable=True).split(counts.tolist()), strict=True)
    return [(i, rows) for i, rows in groups if i != NO_CLASS and len(rows) >= MIN_CLASS_SAMPLES]


def match_labels(
    labels: Tensor, class_names: Sequence[str], real_class_names: Sequence[str]
) -> Tensor | None:
    """Convert generated labels to indices of real classes, by name.

    Args:
        labels: Indices ``[N]`` into ``class_names``.
        class_names: The generated classes. If empty, ``labels`` already index the real classes.
        real_class_names: The real classes.

    Returns:
        The indices, with ``NO_CLASS`` for a class that the real data lacks; None if it lacks all.
    """
    if not real_class_names:
        return None
    if class_names:
        aliases = build_directory_names(real_class_names)  # As `mmgdpp sample` writes them.
        index_by_name = {x: i for names in (aliases, real_class_names) for i, x in enumerate(names)}
        matched = torch.tensor([index_by_name.get(name, NO_CLASS) for name in class_names])[labels]
    else:
        matched = labels.where((labels >= 0) & (labels < len(real_class_names)), NO_CLASS)
    if unmatched := labels[matched == NO_CLASS].unique().tolist():
        names = [class_names[i] if class_names else str(i) for i in unmatched[:5]]
        log_message(
            f'The real data lacks {len(unmatched)} of the generated classes ({", ".join(names)}), '
            'so their samples count as unlabeled.',
            logging.WARNING,
        )
    return matched if (matched != NO_CLASS).any() else None


def warn_weak_classifier(description: str, accuracy: float) -> None:
    """Log that a classifier gives no figures."""
    log_message(
        f'{description} has a held-out balanced accuracy of {accuracy:.2f} on the real classes, '
        'which is too low or too uncertain, so the figures that depend on it are omitted. Use '
        'dinov2 features, or more real images of each class.',
        logging.WARNING,
    )


def warn_if_labels_are_ignored(predictions: Tensor, labels: Tensor, real_accuracy: float) -> None:
    """Log a warning if the predicted classes are nearly independent of the requested ones."""
    classes = labels.unique()
    recalls = probe.compute_recalls(predictions, labels, int(classes.max()) + 1)
    accuracy = float(recalls.nanmean())
    chance = float(torch.isin(predictions, classes).double().mean()) / len(classes)
    if len(classes) > 1 and accuracy - chance < _MAX_IGNORED_LABEL_GAIN * (real_accuracy - chance):
        log_message(
            f'The generated samples ignore their labels: label_accuracy is {accuracy:.2f}, where '
            f'chance is {chance:.2f} and real images score {real_accuracy:.2f}. Do not use them as '
            'labeled data. If this persists, train with GDPP on pretrained features.',
            logging.WARNING,
        )


def _fit_probe(features: Tensor, labels: Tensor, class_count: int) -> probe.LinearProbe:
    return probe.LinearProbe.fit(features.to(get_device()), labels, class_count)
