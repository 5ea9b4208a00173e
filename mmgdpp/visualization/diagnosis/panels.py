"""Choose the rows of images that illustrate a diagnosis."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mmgdpp.datasets.base import AnyDataset, get_labels
from mmgdpp.evaluation.diagnosis import EXAMPLE_COUNT, Diagnosis, Group, RealGroups
from mmgdpp.evaluation.functional import find_nearest_neighbors
from mmgdpp.evaluation.measures import select_equal_rows
from mmgdpp.evaluation.scorer import Scorer
from mmgdpp.utils.device import get_device
from mmgdpp.visualization.diagnosis.summary import list_regained_groups


@dataclass(frozen=True)
class Subject:
    """A diagnosed generator.

    Attributes:
        label: ``'Generated'`` or ``'Baseline'``.
        name: The name of its file or directory.
        dataset: Its samples.
        indices: The dataset index of each row of its features.
        diagnosis: The findings.
    """

    label: str
    name: str
    dataset: AnyDataset
    indices: np.ndarray
    diagnosis: Diagnosis


@dataclass
class Strip:
    """A labeled row of a dataset's samples. Rendering sets ``image`` to a data URL."""

    label: str
    dataset: AnyDataset
    indices: np.ndarray
    image: str = ''


@dataclass(frozen=True)
class Panel:
    """Strips under one title, with a line of figures for each subject."""

    title: str
    strips: list[Strip]
    notes: list[str] = field(default_factory=list)


class PanelBuilder:
    """Builds the panels of each section, for a generator and optionally a baseline."""

    def __init__(
        self, scorer: Scorer, groups: RealGroups, subjects: Sequence[Subject], has_classes: bool
    ) -> None:
        self._scorer, self._groups, self._subjects = scorer, groups, subjects
        self._has_classes = has_classes
        rows = sorted({i for x in subjects for g in x.diagnosis.groups for i in g.real_rows})
        queries, self._nearest_rows = scorer.features[rows].to(get_device()), []
        for subject in subjects:
            features = subject.diagnosis.measurement.samples.features.to(get_device())
            nearest = find_nearest_neighbors(queries, features, 1)[1][:, 0]
            self._nearest_rows.append(dict(zip(rows, nearest.tolist(), strict=True)))

    def build_sections(self) -> dict[str, list[Panel]]:
        """Return the panels by section name."""
        first, *baselines = (subject.diagnosis for subject in self._subjects)
        groups = list(enumerate(first.groups))
        overproduced = sorted(groups, key=lambda item: -item[1].ratio)
        sections = {
            'samples': [self._build_sample_panel()],
            'missing': [self._build_group_panel(i, x) for i, x in groups if x.is_missing],
            'overproduced': [
                self._build_excess_panel(i, x) for i, x in overproduced if x.is_overproduced
            ],
            'outliers': list(self._iter_pair_panels(is_copies=False)),
            'copies': list(self._iter_pair_panels(is_copies=True)),
        }
        for baseline in baselines:
            for name, better, worse in (('regained', first, baseline), ('lost', baseline, first)):
                indices = list_regained_groups(better, worse)
                sections[name] = [self._build_group_panel(i, worse.groups[i]) for i in indices]
        return sections

    def _build_sample_panel(self) -> Panel:
        strips = [
            Strip(
                label, dataset, indices[select_equal_rows(len(indices), 2 * EXAMPLE_COUNT).numpy()]
            )
            for label, dataset, indices in (
                ('Real', self._scorer.dataset, self._scorer.indices),
                *((x.label, x.dataset, x.indices) for x in self._subjects),
            )
        ]
        return Panel('', strips)

    def _build_group_panel(self, index: int, group: Group) -> Panel:
        strips = [self._build_real_strip(group.real_rows)]
        for subject, nearest_rows in zip(self._subjects, self._nearest_rows, strict=True):
            indices = subject.indices[[nearest_rows[row] for row in group.real_rows]]
            strips.append(Strip(f'Nearest {subject.label.lower()}', subject.dataset, indices))
        return Panel(self._describe_group(index), strips, self._list_group_notes(index))

    def _build_excess_panel(self, index: int, group: Group) -> Panel:
        subject = self._subjects[0]
        fake = Strip(subject.label, subject.dataset, subject.indices[group.fake_rows])
        strips = [fake, self._build_real_strip(group.real_rows)]
        return Panel(self._describe_group(index), strips, self._list_group_notes(index))

    def _iter_pair_panels(self, is_copies: bool) -> Iterator[Panel]:
        for subject in self._subjects:
            if pairs := subject.diagnosis.copies if is_copies else subject.diagnosis.outliers:
                rows, matches = np.array(pairs).T
                real_indices = matches if is_copies else self._scorer.indices[matches]
                fake = Strip(subject.label, subject.dataset, subject.indices[rows])
                yield Panel('', [fake, Strip('Nearest real', self._scorer.dataset, real_indices)])

    def _build_real_strip(self, rows: list[int]) -> Strip:
        return Strip('Real', self._scorer.dataset, self._scorer.indices[rows])

    def _describe_group(self, index: int) -> str:
        members = self._scorer.indices[(self._groups.labels == index).numpy()]
        title = f'{len(members) / len(self._scorer.indices):.1%} of the real data'
        labels = get_labels(self._scorer.dataset)
        if self._has_classes and labels is not None and (reference := self._scorer.class_reference):
            label, count = Counter(labels[members].tolist()).most_common(1)[0]
            if 2 * count > len(members):
                return f'{title}, mostly {reference.class_names[label]}'
        return title

    def _list_group_notes(self, index: int) -> list[str]:
        return [
            f'{subject.label}: {group.ratio:.2f} times the real proportion, '
            f'{group.coverage:.0%} covered'
            for subject in self._subjects
            for group in [subject.diagnosis.groups[index]]
        ]
