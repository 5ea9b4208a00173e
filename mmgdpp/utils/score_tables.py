"""Scores as text for a terminal or a log."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mmgdpp.utils.scores import Scores

CLASS_COLUMNS = ('class_ratio', 'label_accuracy', 'coverage', 'fid', 'near_copies')
_MAX_CLASS_ROWS = 20


def format_conditions(record: Mapping[str, Any]) -> str:
    """Describe a record of ``Scores.conditions`` in one line."""
    size, channels = record['size'], record['channels']
    parts = [f'real data {record["real_data"]} of {record["real_count"]:,} samples']
    if size is None:
        parts.append(f'points of width {channels}')
    else:
        colors = {1: 'gray', 3: 'RGB'}.get(channels, f'{channels} channels')
        parts += [f'size {size}', colors, f'values in {record["value_range"]}']
    if generated_range := record.get('generated_value_range'):
        parts.append(f'generated values in {generated_range}')
    if record.get('extractor'):
        parts.append(f'extractor {record["extractor"]}')
    return f'Conditions of {record["prefix"] or "the metric"}: {", ".join(parts)}.'


def format_measure_table(scores: Scores, prefix: str) -> list[str]:
    """Return a line for each measure under ``prefix``, with its value on held-out real samples."""
    values = {key.removeprefix(f'{prefix}/'): value for key, value in scores.items()}
    rows = [[prefix, 'generated', 'held-out real']]
    for name, value in values.items():
        if name == 'probe_accuracy':
            rows.append([name, '', f'{value:.4g}'])
        elif '/' not in name and not name.endswith(('_real', '_nums')):
            reference = values.get(f'{name}_real')
            rows.append([name, f'{value:.4g}', '' if reference is None else f'{reference:.4g}'])
    rows.append(['samples', prefix.rpartition('-')[2], str(values.get('held_out_nums', ''))])
    return _align_columns(rows)


def group_class_values(scores: Mapping[str, float], prefix: str) -> dict[str, dict[str, float]]:
    """Return the values of the keys ``<prefix>/<measure>/<class>``, by class and measure."""
    start = f'{prefix}/' if prefix else ''
    values: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for key, value in scores.items():
        measure, separator, class_name = key.removeprefix(start).partition('/')
        if key.startswith(start) and separator and measure.removesuffix('_real') in CLASS_COLUMNS:
            values[class_name][measure] = value
    return dict(values)


def format_class_table(scores: Scores, prefix: str) -> list[str]:
    """Return a line for each class; of many classes, those that are worst in the first column."""
    values = group_class_values(scores, prefix)
    columns = [name for name in CLASS_COLUMNS if any(name in row for row in values.values())]
    if not columns:
        return []
    names = list(values)
    if omitted_count := max(0, len(names) - _MAX_CLASS_ROWS):
        sign = -1 if scores.is_higher_better(f'{prefix}/{columns[0]}') is False else 1
        names.sort(key=lambda name: sign * values[name].get(columns[0], sign * math.inf))
    rows = [['class', *(x if x == 'class_ratio' else f'{x} (real)' for x in columns)]]
    for name in names[:_MAX_CLASS_ROWS]:
        printable_name = name if name.isprintable() else ascii(name)
        rows.append([printable_name, *(format_class_value(values[name], x) for x in columns)])
    note = f'{omitted_count:,} more classes are in the JSON result.'
    return _align_columns(rows) + [note] * bool(omitted_count)


def format_class_value(values: Mapping[str, float], measure: str) -> str:
    """Format a class's value with its reference in parentheses, or ``''`` if it has none."""
    numbers = [values[key] for key in (measure, f'{measure}_real') if key in values]
    texts = [f'{x:.4g}' if measure == 'fid' else f'{x:.2f}' for x in numbers]
    return ' '.join([*texts[:1], *(f'({text})' for text in texts[1:])])


def _align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        '   '.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
