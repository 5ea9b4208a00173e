"""Arrange the scores of all runs in rows, each of one metric under one set of conditions."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from mmgdpp.utils.scores import Scores

Direction = Literal['higher', 'lower']

REFERENCE_SUFFIX = '_real'


@dataclass(frozen=True)
class MetricRow:
    """One quantity over all groups. Only its values may be averaged or ranked together.

    Attributes:
        key: The metric key, or the name of another quantity.
        direction: Which direction is better, if either.
        values: For each group, the finite values of its runs.
        reference_values: The values that held-out real data scored in those runs.
        conditions: The conditions under which all of these values were measured.
        qualifier: The conditions that distinguish it from other rows of this key, if there are any.
        is_per_class: Whether the key ends with a class name.
    """

    key: str
    direction: Direction | None
    values: list[list[float]]
    reference_values: list[float] = field(default_factory=list)
    conditions: dict[str, Any] | None = None
    qualifier: str = ''
    is_per_class: bool = False

    @property
    def label(self) -> str:
        """The key and the qualifier."""
        return f'{self.key} ({self.qualifier})' if self.qualifier else self.key

    def includes(self, scores: Scores) -> bool:
        """Return whether ``scores`` has a value of this row."""
        return self.key in scores and scores.get_conditions(self.key) == self.conditions


def build_metric_rows(scores: Sequence[Sequence[Scores]], allows_pixels: bool) -> list[MetricRow]:
    """Turn scores by group and by run into rows.

    Args:
        scores: The scores.
        allows_pixels: Whether pixel features are meaningful for the data.
    """
    keys = sorted({key for group in scores for each in group for key in each})
    return [row for key in keys for row in _iter_rows(key, scores, allows_pixels)]


def _iter_rows(
    key: str, scores: Sequence[Sequence[Scores]], allows_pixels: bool
) -> Iterator[MetricRow]:
    holders = [each for group in scores for each in group if key in each]
    is_per_class = holders[0].is_per_class(key)
    if not is_per_class and key.endswith((REFERENCE_SUFFIX, '_nums', '/classifier_accuracy')):
        return  # It describes the real data or the evaluation, not the generator.
    all_conditions = [each.get_conditions(key) or {} for each in holders]
    for index, conditions in enumerate(all_conditions):
        if conditions in all_conditions[:index]:
            continue
        matching = [
            [each for each in group if (each.get_conditions(key) or {}) == conditions]
            for group in scores
        ]
        references = (v for group in matching for v in _list_values(group, key + REFERENCE_SUFFIX))
        qualifier = ', '.join(
            f'{name} {value}'
            for name, value in conditions.items()
            if any(other.get(name) != value for other in all_conditions)
        )
        yield MetricRow(
            key,
            _get_direction(key, holders[index], allows_pixels),
            [_list_values(group, key) for group in matching],
            list(dict.fromkeys(references)),
            conditions or None,
            qualifier,
            is_per_class,
        )


def _get_direction(key: str, scores: Scores, allows_pixels: bool) -> Direction | None:
    extractor = (scores.get_conditions(key) or {}).get('extractor')
    uses_pixels = str(extractor or key).startswith(('pixels', 'snapshot-pixels'))
    if uses_pixels and not allows_pixels and not key.endswith('/near_copies'):
        return None
    is_higher_better = scores.is_higher_better(key)
    return None if is_higher_better is None else 'higher' if is_higher_better else 'lower'


def _list_values(scores: Iterable[Scores], key: str) -> list[float]:
    return [each[key] for each in scores if math.isfinite(each.get(key, math.nan))]
