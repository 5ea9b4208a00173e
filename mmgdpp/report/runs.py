"""Read the work directory of a finished, running or killed run."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from mmgdpp.errors import InputError
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.run_settings import find_differing_settings, is_data_location
from mmgdpp.utils.scores import Scores
from mmgdpp.utils.stored_json import open_json
from mmgdpp.utils.training_time import TrainingTime
from mmgdpp.utils.work_dir import FINAL_NAME, RUN_INFO_NAME

from .job_record import MANIFEST_NAME, JobRecord, Status, read_manifest
from .snapshots import Snapshot, read_snapshots
from .stored_scores import complete_scores

Series = dict[int, float]  # Values by step.


@dataclass
class Run:
    """The contents of one work directory.

    Attributes:
        name: The name shown to the user.
        work_dir: The directory.
        config: The run's config, or an empty dict if it recorded none.
        seed: Its seed, if recorded.
        max_iters: Its length in steps, or 0 if that is not recorded or not known yet.
        series: Each logged scalar by key.
        snapshots: The snapshots in ascending order of step.
        test_results: Test metric values by checkpoint name and step.
        validation_conditions: The records of ``Scores.conditions`` for ``series``, newest first.
        data_digest: The digest of the training data's content, if recorded.
        job: The record of ``compare``, if that started the run.
        training_time: The training time up to the latest checkpoint, if recorded.
    """

    name: str
    work_dir: Path
    config: dict = field(default_factory=dict)
    seed: int | None = None
    max_iters: int = 0
    series: dict[str, Series] = field(default_factory=dict)
    snapshots: list[Snapshot] = field(default_factory=list)
    test_results: dict[tuple[str, int], Scores] = field(default_factory=dict)
    validation_conditions: list[dict] = field(default_factory=list)
    data_digest: str | None = None
    job: JobRecord | None = None
    training_time: TrainingTime | None = None

    @property
    def max_seconds(self) -> float | None:
        """The training time that the run was given in place of a number of steps."""
        return get_nested(self.config, 'train_cfg.max_seconds')

    @property
    def settings(self) -> dict:
        """The config, with the length that the run was given."""
        return self.config | ({} if self.max_seconds else {'train_cfg.max_iters': self.max_iters})

    @property
    def last_step(self) -> int:
        """The latest step that has a log entry, a snapshot or a test result."""
        steps = [*map(max, self.series.values()), *(step for _, step in self.test_results)]
        return max([0, *steps, *(snapshot.step for snapshot in self.snapshots)])

    @property
    def status(self) -> Status:
        """Whether the run has reached its last step, or the status that ``compare`` recorded."""
        if self.job:
            return self.job.status
        if self.max_seconds:
            return 'finished' if self.max_iters else 'unfinished'
        return 'finished' if self.last_step >= self.max_iters else 'unfinished'

    @property
    def train_seconds(self) -> float:
        """The recorded training time or, for earlier releases, the time of the logged steps."""
        if self.training_time:
            return self.training_time.seconds
        times = self.series.get('time', {})
        return sum((end - start) * times[end] for start, end in pairwise([0, *sorted(times)]))

    @property
    def wall_seconds(self) -> float:
        """The time of the training process that ``compare`` measured, with its validation."""
        return max(self.job.train_seconds if self.job else 0, self.train_seconds)

    @cached_property
    def validation_metrics(self) -> Scores:
        """The latest value of each validation and snapshot metric."""
        values = {key: series[max(series)] for key, series in self.series.items() if '/' in key}
        loader = self.config.get('val_dataloader') or self.config.get('train_dataloader')
        return complete_scores(values, self.validation_conditions, loader)

    @property
    def test_metrics(self) -> Scores:
        """The test metric values of the last step, preferably those of ``final.pth``."""
        if self.job:
            return self.test_results[FINAL_NAME, self.max_iters] if self.job.metrics else Scores()
        names = [name for name, step in self.test_results if step == self.last_step]
        name = FINAL_NAME if FINAL_NAME in names else min(names, default='')
        return self.test_results.get((name, self.last_step), Scores())


@dataclass
class RunGroup:
    """Runs that differ only in their seed."""

    name: str
    runs: list[Run]


def read_run(work_dir: Path, name: str) -> Run:
    """Read a work directory.

    Raises:
        InputError: If ``work_dir`` holds no run, or a corrupt file.
    """
    run = Run(
        name, work_dir, job=JobRecord.read(work_dir), training_time=TrainingTime.read(work_dir)
    )
    log_paths = sorted(work_dir.glob('*/vis_data/scalars.json'))
    if (work_dir / RUN_INFO_NAME).exists():
        with open_json(work_dir / RUN_INFO_NAME) as info:
            run.config, run.seed, run.max_iters = info['config'], info['seed'], info['max_iters']
            run.data_digest = info.get('data_digest')
    elif not log_paths and not run.job:
        problem = 'holds no run' if work_dir.exists() else 'does not exist'
        raise InputError(f'{work_dir} {problem}. Give the work directory of a run or a comparison.')
    if run.job:
        run.config, run.seed, run.max_iters = run.job.config, run.job.seed, run.job.step_count
    for path in sorted(work_dir.glob('test_results/*.json')):
        with open_json(path) as result:
            run.test_results[result['checkpoint'], int(result['step'])] = _read_test_scores(
                result, run.config
            )
    run.series = _read_series(log_paths)
    if run.max_seconds:
        record = run.training_time
        is_finished = record and record.is_finished and record.step >= run.last_step
        run.max_iters = record.step if record and is_finished else 0
    if run.job and run.job.metrics:
        run.test_results[FINAL_NAME, run.max_iters] = _read_test_scores(vars(run.job), run.config)
    run.snapshots = read_snapshots(work_dir, run.config)
    for snapshot in run.snapshots:
        for key, value in snapshot.metrics.items():
            run.series.setdefault(key, {})[snapshot.step] = value
    conditions = [(snapshot.step, snapshot.conditions) for snapshot in run.snapshots]
    for path in work_dir.glob('val_results/iter_*.json'):
        with open_json(path) as result:
            conditions.append((int(result['step']), list(result['conditions'])))
    for _, records in sorted(conditions, key=lambda pair: -pair[0]):
        run.validation_conditions += [r for r in records if r not in run.validation_conditions]
    return run


def read_groups(work_dirs: Sequence[Path]) -> list[RunGroup]:
    """Read runs and comparisons, in the order given.

    Each variant of a comparison is a group. Other runs share a group if only their seeds differ.
    """
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in work_dirs))
    root = Path(os.path.commonpath([path.parent for path in paths]))
    groups: list[RunGroup] = []
    open_groups: list[RunGroup] = []  # Those that are no variant of a comparison.
    for path in paths:
        name = os.fsencode(path.relative_to(root)).decode(errors='replace')
        if (path / MANIFEST_NAME).exists():
            for variant, directories in read_manifest(path).items():
                label = f'{name}/{variant}' if len(paths) > 1 else variant
                groups.append(
                    RunGroup(label, [read_run(d, f'{label}/{d.name}') for d in directories])
                )
            continue
        run = read_run(path, name)
        if group := next((g for g in open_groups if _differs_only_in_seed(run, g)), None):
            group.name += f', {name}'
            group.runs.append(run)
        else:
            groups.append(RunGroup(name, [run]))
            open_groups.append(groups[-1])
    return groups


def compare_run_settings(runs: Sequence[Run]) -> dict[str, list]:
    """Return ``find_differing_settings`` of runs, whose data is equal if its content is."""
    settings = find_differing_settings([run.settings for run in runs])
    digests = [run.data_digest for run in runs]
    if not all(digests):
        return settings
    if len(set(digests)) > 1:
        return settings | {'training data digest': digests}
    return {key: values for key, values in settings.items() if not is_data_location(key)}


def _differs_only_in_seed(run: Run, group: RunGroup) -> bool:
    is_new_seed = all(member.seed != run.seed for member in group.runs)
    return is_new_seed and not compare_run_settings([run, group.runs[0]])


def _read_test_scores(result: Mapping, config: Mapping) -> Scores:
    loader = config.get('test_dataloader')
    return complete_scores(dict(result['metrics']), result.get('conditions') or (), loader)


def _read_series(log_paths: Iterable[Path]) -> dict[str, Series]:
    series: defaultdict[str, Series] = defaultdict(dict)
    for path in log_paths:
        records = _read_log_records(path)
        # A resumed run logs the steps after its checkpoint again.
        first_step = min((record['step'] for record in records), default=math.inf)
        for key, values in series.items():
            series[key] = {step: value for step, value in values.items() if step < first_step}
        for record in records:
            for key, value in record.items():
                if key not in ('step', 'iter') and isinstance(value, int | float):
                    series[key][record['step']] = value
    return {key: values for key, values in series.items() if values}


def _read_log_records(path: Path) -> list[dict]:
    records = []
    for line in path.read_bytes().splitlines():
        try:
            records.append(json.loads(line))
        except ValueError:
            continue  # A killed or running process leaves an incomplete line.
    return [record for record in records if record.get('step')]  # A test logs at step 0.
