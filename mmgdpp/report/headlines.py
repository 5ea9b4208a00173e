"""Choose the few metrics that a verdict states, by their keys and never by their values."""

from collections.abc import Iterable

from .metric_rows import MetricRow

_HEADLINE_MEASURES = ('modes', 'high_quality', 'kl', 'fid', 'coverage')
# Blurred or collapsed samples score well on these.
_NO_HEADLINE_MEASURES = ('precision', 'density', 'confident', 'near_copies')
# From best to worst. The empty string stands for any other extractor.
_PREFIX_ORDER = (
    'mixture',
    'classes',
    'dinov2',
    'inception',
    '',
    'classifier',
    'pixels',
    'snapshot',
)


def select_headline_rows(rows: Iterable[MetricRow]) -> list[MetricRow]:
    """Return the rows of the best available metric, of those that have a direction."""
    directed_rows = [
        row
        for row in rows
        if row.direction and not row.is_per_class and get_measure(row) not in _NO_HEADLINE_MEASURES
    ]
    candidates = [row for row in directed_rows if get_measure(row) in _HEADLINE_MEASURES]
    if not candidates:
        return [row for row in directed_rows if get_measure(row) == 'avg'] or directed_rows
    best_prefix = min(map(get_prefix, candidates), key=_rank_prefix)
    selected = [row for row in candidates if get_prefix(row) == best_prefix]
    return sorted(selected, key=lambda row: _HEADLINE_MEASURES.index(get_measure(row)))


def get_prefix(row: MetricRow) -> str:
    """Return the part of the row's key that names the metric."""
    return row.key.rpartition('/')[0]


def get_measure(row: MetricRow) -> str:
    """Return the last part of the row's key, in lowercase."""
    return row.key.lower().rpartition('/')[2]


def _rank_prefix(prefix: str) -> int:
    names = [name for name in _PREFIX_ORDER if prefix.lower().startswith(name)]
    return _PREFIX_ORDER.index(max(names, key=len))
