"""Complete stored metric values that do not state their conditions."""

from collections.abc import Iterable, Mapping
from typing import Any

from mmgdpp.utils.run_settings import normalize_settings
from mmgdpp.utils.scores import Scores

# Releases up to 0.5.0 stored no directions. These are those of their metrics.
_HIGHER_MEASURES = (
    'confident coverage density high_quality is label_accuracy modes precision recall'
)
_LOWER_MEASURES = 'extra fid kid kl mse ndb near_copies ppl_score'
_DIRECTIONS = dict.fromkeys(_HIGHER_MEASURES.split(), True) | dict.fromkeys(
    _LOWER_MEASURES.split(), False
)
_LOWER_PREFIXES = ('swd', 'ms-ssim')


def complete_scores(
    values: Mapping[str, float], conditions: Iterable[dict[str, Any]], dataloader_cfg: object
) -> Scores:
    """Return scores in which every key has conditions.

    Args:
        values: The stored values.
        conditions: Their stored records. Without any, the values are from an earlier release.
        dataloader_cfg: The config that gave the real data. The settings of its dataset are the
            conditions of a value that has no record.
    """
    scores = Scores(values, conditions)
    dataset_settings = {
        key.partition('dataset.')[2]: value
        for key, value in normalize_settings({'loader': dataloader_cfg}).items()
        if 'dataset.' in key
    }
    records = []
    for key in (key for key in values if scores.get_conditions(key) is None):
        prefix, _, measure = key.rpartition('/')
        is_higher_better = None if scores.conditions else _get_stored_direction(prefix, measure)
        record = {'prefix': prefix, 'higher_is_better': {measure: is_higher_better}}
        records.append({**dataset_settings, **record, 'real_data': 'not recorded'})
    return Scores(values, [*scores.conditions, *records])


def _get_stored_direction(prefix: str, measure: str) -> bool | None:
    default = False if prefix.lower().startswith(_LOWER_PREFIXES) else None
    return _DIRECTIONS.get(measure.lower(), default)
