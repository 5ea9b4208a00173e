"""State a diagnosis, and its changes from a baseline, in plain sentences."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from mmgdpp.evaluation.diagnosis import Diagnosis, Group, Part

_Key = TypeVar('_Key', bound=Hashable)
_MAX_NAMED_CLASSES = 8
_MIN_PRESENCE_CHANGE = 0.15
_MIN_DISTANT_FID_RATIO = 2
_MIN_CONCLUSIVE_COUNT = 100


def summarize_faults(diagnosis: Diagnosis, subject: str, noun: str) -> str:
    """Return one sentence about ``subject``, such as ``'The generator'``.

    Args:
        diagnosis: The findings.
        subject: The start of the sentence.
        noun: ``'images'`` or ``'points'``.
    """
    values, clauses = diagnosis.measurement.values, []
    for verb, attribute in (('misses', 'is_missing'), ('overproduces', 'is_overproduced')):
        classes = [name for name, part in diagnosis.classes.items() if getattr(part, attribute)]
        groups = [group for group in diagnosis.groups if getattr(group, attribute)]
        if description := _describe_parts(classes, groups, noun):
            clauses.append(f'{verb} {description}')
    if diagnosis.is_unrealistic:
        clauses.append(f'makes unrealistic {noun} ({1 - values["precision"]:.0%} of its samples)')
    if diagnosis.is_narrow and not clauses:
        clauses.append(f'varies less than the real {noun}')
    if diagnosis.has_copies:
        clauses.append(f'copies real {noun} ({values["near_copies"]:.0%} of its samples)')
    if clauses:
        return f'{subject} {_join_phrases(clauses, ", and ")}.'
    # The distance between two sets of points has too few degrees of freedom for a fixed ratio.
    max_fid = _MIN_DISTANT_FID_RATIO * values.get('fid_real', values['fid'])
    if noun == 'images' and values['fid'] > max_fid:
        return f'{subject} misses no group of real images, but is still distinguishable from them.'
    count = min(len(diagnosis.measurement.samples.features), values['real_nums'])
    caveat = ', but that is too few to reveal most faults' * (count < _MIN_CONCLUSIVE_COUNT)
    return f'{subject} shows no fault in {count:,} samples{caveat}.'


def summarize_changes(diagnosis: Diagnosis, baseline: Diagnosis, noun: str) -> str:
    """Return one sentence about what the generator regained and lost."""
    descriptions = []
    for first, second in ((diagnosis, baseline), (baseline, diagnosis)):
        classes = list_regained(first.classes, second.classes)
        groups = [first.groups[index] for index in list_regained_groups(first, second)]
        descriptions.append(_describe_parts(classes, groups, noun) or 'nothing')
    return 'Against the baseline, it regained {}, and lost {}.'.format(*descriptions)


def list_regained(parts: Mapping[_Key, Part], baseline: Mapping[_Key, Part]) -> list[_Key]:
    """Return the parts that only ``baseline`` misses, except those near the threshold in both."""
    return [
        key
        for key, part in parts.items()
        if baseline[key].is_missing
        and not part.is_missing
        and part.presence - baseline[key].presence >= _MIN_PRESENCE_CHANGE
    ]


def list_regained_groups(diagnosis: Diagnosis, baseline: Diagnosis) -> list[int]:
    """Apply ``list_regained`` to the groups, and return their indices."""
    return list_regained(dict(enumerate(diagnosis.groups)), dict(enumerate(baseline.groups)))


def _describe_parts(classes: Sequence[str], groups: Sequence[Group], noun: str) -> str:
    """Name the classes if there are any, and otherwise count the groups."""
    if classes:
        names = list(classes[:_MAX_NAMED_CLASSES])
        names += [f'{len(classes) - len(names):,} others'] * (len(classes) > len(names))
        return f'the class{"es" * (len(classes) > 1)} {_join_phrases(names, " and ")}'
    if groups:
        fraction = sum(group.real_fraction for group in groups)
        count = f'{len(groups)} group{"s" * (len(groups) > 1)}'
        return f'{count} of real {noun} ({fraction:.0%} of the data)'
    return ''


def _join_phrases(phrases: Sequence[str], conjunction: str) -> str:
    return conjunction.join(filter(None, [', '.join(phrases[:-1]), phrases[-1]]))
