"""Metric values, with the conditions under which they were measured."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

_NON_CONDITION_FIELDS = ('prefix', 'higher_is_better', 'generated_value_range')


class Scores(dict[str, float]):
    """Metric values by key: ``<prefix>/<measure>`` or ``<prefix>/<measure>/<class>``.

    Two values of one key are comparable only if their conditions are equal.

    Args:
        values: The values by key.
        conditions: One record for each metric. It holds the metric's ``prefix``, a mapping
            ``higher_is_better`` of the measures that have a direction, and its conditions.

    Attributes:
        conditions: Those records, as plain data. Empty for a result of release 0.5.0 or earlier.
    """

    def __init__(
        self, values: Mapping[str, float] | None = None, conditions: Iterable[dict[str, Any]] = ()
    ) -> None:
        super().__init__(values or {})
        self.conditions = list(conditions)

    def __reduce__(self) -> tuple:
        """Pickle as a type that ``torch.load`` accepts, which keeps ``conditions`` too."""
        return OrderedDict, (), vars(self), None, iter(self.items())

    def __deepcopy__(self, memo: dict) -> 'Scores':
        return Scores(self, deepcopy(self.conditions, memo))

    def get_conditions(self, key: str) -> dict[str, Any] | None:
        """Return the conditions of the value at ``key``, or None if they were not recorded."""
        record = self._split_key(key)[0]
        return {name: record[name] for name in record if name not in _NON_CONDITION_FIELDS} or None

    def is_higher_better(self, key: str) -> bool | None:
        """Return the declared direction of ``key``, or None if it has none."""
        record, name = self._split_key(key)
        return record.get('higher_is_better', {}).get(name.partition('/')[0])

    def is_per_class(self, key: str) -> bool:
        """Return whether ``key`` ends with a class name."""
        record, name = self._split_key(key)
        return bool(record) and '/' in name

    def to_json(self) -> dict[str, Any]:
        """Return the contents of an ``out`` file, which is one flat mapping.

        The values are followed by the keys ``conditions/<prefix>/<field>``. A list is JSON text,
        and ``higher_is_better`` and ``lower_is_better`` name measures, separated by spaces.
        """
        contents: dict[str, Any] = dict(self)
        for record in self.conditions:
            start = '/'.join(filter(None, ['conditions', record['prefix']]))
            for name, value in record.items():
                if name not in ('prefix', 'higher_is_better') and value is not None:
                    is_scalar = isinstance(value, int | float | str)
                    contents[f'{start}/{name}'] = value if is_scalar else json.dumps(value)
            for measure, is_higher_better in record['higher_is_better'].items():
                key = f'{start}/{"higher" if is_higher_better else "lower"}_is_better'
                contents[key] = f'{contents.get(key, "")} {measure}'.lstrip()
        return contents

    def to_record(self) -> dict[str, Any]:
        """Return the entries ``metrics`` and ``conditions`` of a file in a work directory."""
        return {'metrics': dict(self), 'conditions': self.conditions}

    def _split_key(self, key: str) -> tuple[dict[str, Any], str]:
        """Return the record of ``key``, which may be empty, and the text after its prefix."""
        matches = []
        for record in self.conditions:
            start = f'{record["prefix"]}/' if record['prefix'] else ''
            if key.startswith(start):
                name = key.removeprefix(start)
                # Metrics may share a prefix, but not a measure.
                is_declared = name.partition('/')[0] in record['higher_is_better']
                matches.append(((len(start), is_declared), (record, name)))
        return max(matches, key=lambda match: match[0])[1] if matches else ({}, key)


def list_differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """Describe each condition in which two values differ, as in ``'size (32 and 8)'``."""
    return [
        f'{name} ({first.get(name)} and {second.get(name)})'
        for name in {**first, **second}
        if first.get(name) != second.get(name)
    ]
