"""A linear classifier on frozen features, and what its predictions imply.

The classifier is linear discriminant analysis with equal priors and a shrunk covariance. It has a
closed form, needs only a mean from each class, and does not favor large classes.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_FOLD_COUNT = 5
_MAX_WIDTH = 2048
_MIN_SHRINKAGE = 0.01
_ROWS_PER_CHUNK = 4096
_MIN_TRUSTED_GAIN = 0.5  # The fraction of the way from chance to perfect accuracy.
_MIN_TRUSTED_Z_SCORE = 2.33  # One-sided, at 1%.
_EM_STEPS = 200


@dataclass(frozen=True)
class LinearProbe:
    """Assigns a feature vector x to the class with the largest ``(x - origin) @ weight + bias``."""

    origin: Tensor
    weight: Tensor
    bias: Tensor

    @classmethod
    def fit(cls, features: Tensor, labels: Tensor, class_count: int) -> 'LinearProbe':
        """Fit features ``[N, D]`` with labels ``[N]``. An absent class is never predicted."""
        features, labels = _limit_width(features), labels.to(features.device)
        origin, width = features.mean(0), features.shape[1]
        counts = torch.bincount(labels, minlength=class_count)
        sums = features.new_zeros(class_count, width).index_add_(0, labels, features)
        means = sums / counts.clamp_min(1)[:, None]
        scatter = torch.zeros(width, width, dtype=torch.float64)
        for start in range(0, len(features), _ROWS_PER_CHUNK):
            rows = slice(start, start + _ROWS_PER_CHUNK)
            residuals = features[rows] - means[labels[rows]]
            scatter += (residuals.T @ residuals).cpu()
        degrees_of_freedom = len(features) - int((counts > 0).sum())
        shrinkage = max(_MIN_SHRINKAGE, width / (width + degrees_of_freedom))
        # The scale of the covariance does not affect the predictions.
        covariance = (1 - shrinkage) * scatter / (scatter.diagonal().mean() or 1)
        covariance.diagonal().add_(shrinkage)
        centers = (means - origin).cpu().double().T
        weight = torch.cholesky_solve(centers, torch.linalg.cholesky(covariance))
        bias = (weight * centers).sum(0).mul_(-0.5).masked_fill_(counts.cpu() == 0, -torch.inf)
        return cls(origin, weight.to(features), bias.to(features))

    def predict(self, features: Tensor) -> Tensor:
        """Return the class of each row of ``features`` ``[N, D]``, on the CPU."""
        chunks = _limit_width(features).split(_ROWS_PER_CHUNK)
        scores = (self.bias.addmm(x.to(self.origin) - self.origin, self.weight) for x in chunks)
        return torch.cat([x.argmax(1) for x in scores]).cpu()


def predict_held_out(features: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Predict each row's class by stratified cross-validation, with a probe that did not see it."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    order = order[labels[order].argsort(stable=True)]
    folds = order.argsort() % _FOLD_COUNT
    predictions = torch.empty_like(labels)
    for fold in folds.unique():
        is_held_out = folds == fold
        probe = LinearProbe.fit(features[~is_held_out], labels[~is_held_out], class_count)
        predictions[is_held_out] = probe.predict(features[is_held_out])
    return predictions


def compute_recalls(predictions: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Return each class's accuracy, or NaN if it is absent. Their mean is the balanced accuracy."""
    hits = torch.bincount(labels[predictions == labels], minlength=class_count)
    return hits.double() / torch.bincount(labels, minlength=class_count)


def is_classifier_trusted(accuracy: float, class_sizes: Tensor) -> bool:
    """Return whether a balanced accuracy is at least halfway from chance to 1, and significant.

    Args:
        accuracy: The balanced accuracy on held-out samples.
        class_sizes: The number of held-out samples of each of the classifier's classes.
    """
    chance, sizes = 1 / len(class_sizes), class_sizes[class_sizes > 0]
    standard_error = math.sqrt(chance * (1 - chance) * float((1 / sizes).sum())) / len(sizes)
    min_gain = max(_MIN_TRUSTED_GAIN * (1 - chance), _MIN_TRUSTED_Z_SCORE * standard_error)
    return accuracy - chance >= min_gain


def estimate_class_proportions(confusion: Tensor, counts: Tensor) -> Tensor:
    """Correct predicted class counts for the classifier's errors, by maximum likelihood.

    Args:
        confusion: ``[C, C]``. Row c is the distribution of the predictions for class c.
        counts: The number of samples that were predicted as each class, ``[C]``.

    Returns:
        The proportions ``[C]`` whose expected predictions best explain ``counts``.
    """
    proportions = confusion.new_full((len(confusion),), 1 / len(confusion))
    for _ in range(_EM_STEPS):
        proportions = proportions * (confusion @ (counts / (proportions @ confusion + 1e-12)))
        proportions /= proportions.sum().clamp_min(1e-12)
    return proportions


def _limit_width(features: Tensor) -> Tensor:
    """Keep evenly spaced columns, so that the covariance of any extractor fits in memory."""
    return features[:, :: math.ceil(features.shape[1] / _MAX_WIDTH)]
