"""One run of a comparison: its dry run, its ``job.json`` record, its training and its test."""

import copy
import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mmagic.registry import HOOKS
from mmengine import Config
from mmengine.utils import import_modules_from_strings

from mmgdpp.apis.test import evaluate
from mmgdpp.apis.train import train
from mmgdpp.datasets.fingerprint import Fingerprint, compute_fingerprint
from mmgdpp.engine.config.changes import find_changed_settings, upgrade_stored_config
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.errors import DivergedError, InputError
from mmgdpp.report.job_record import JobRecord
from mmgdpp.utils.checkpoint import read_checkpoint, to_serializable
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.run_settings import describe_change, is_data_location
from mmgdpp.utils.work_dir import FINAL_NAME

if TYPE_CHECKING:
    from mmgdpp.engine.runner import GenerativeRunner

CONSOLE_LOG_NAME = 'console.log'
_MAX_LISTED_CHANGES = 5
_PROBE_FIELDS = ('sample_count', 'class_names', 'probes')


@dataclass(frozen=True)
class Job:
    """One variant with one seed. The fields after ``variant`` are arguments of ``train``."""

    variant: str
    cfg: Config
    work_dir: Path
    seed: int
    max_iters: int | None


class _DryRunFinishedError(Exception):
    """Ends a dry run, with the digest of each stage's data as its argument."""


@HOOKS.register_module()
class DryRunHook(TrainingHook):
    """Ends training after the first step, once the test metrics have checked their inputs."""

    priority = 'HIGHEST'

    def after_train_iter(self, runner: 'GenerativeRunner', *args: object, **kwargs: object) -> None:
        """Raise ``_DryRunFinishedError``."""
        loop = runner.test_loop
        test_loaders, evaluators = getattr(loop, 'dataloaders', []), getattr(loop, 'evaluators', [])
        for evaluator, loader in zip(evaluators, test_loaders, strict=True):
            evaluator.prepare_metrics(runner.model, loader)
        # Loads each extractor. One without weights is skipped, and tested once they exist.
        metrics = [metric for evaluator in evaluators for metric in evaluator.metrics or []]
        skipped = [m.prefix for m in metrics if getattr(m, '_extractor', True) is None]
        train_fingerprint = compute_fingerprint(runner.train_dataloader.dataset)
        test_fingerprints = [compute_fingerprint(loader.dataset) for loader in test_loaders]
        raise _DryRunFinishedError(_compute_digests(train_fingerprint, test_fingerprints, skipped))


def dry_run_job(job: Job) -> dict[str, str]:
    """Build everything that ``job`` needs and train one step, in a temporary directory.

    Returns:
        The ``data_digests`` of its record. Empty if the step diverged.
    """
    cfg = _prepare_config(job)
    cfg.update(log_level='WARNING', visualizer=None)
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or []), {'type': 'DryRunHook'}]
    with TemporaryDirectory() as work_dir, suppress(DivergedError):
        try:
            train(cfg, work_dir, max_iters=job.max_iters, seed=job.seed, launcher='none')
        except _DryRunFinishedError as finished:
            return finished.args[0]
    return {}


def plan_job(job: Job, data_digests: dict[str, str]) -> JobRecord:
    """Return the record to continue from, without any stored result whose settings differ.

    Args:
        job: The job.
        data_digests: The result of ``dry_run_job`` for its variant.

    Raises:
        InputError: If the job's directory holds checkpoints of other settings, data or origin.
    """
    config = json.loads(json.dumps(to_serializable(resolve_config(job.cfg).to_dict())))
    planned = JobRecord(config, job.seed, job.max_iters, data_digests)
    stored = _read_record(job)
    changes = _list_changes(stored, planned, 'train') if stored else ['it has no job.json']
    final_path = job.work_dir / FINAL_NAME
    if stored and stored.checkpoint_digest and final_path.exists():
        is_modified = stored.checkpoint_digest != _hash_file(final_path)
        changes += [f'{FINAL_NAME} was replaced'] * is_modified
    if changes and _has_checkpoints(job):
        raise InputError(
            f'{job.work_dir} holds a run that does not match variant {job.variant!r}: '
            f'{"; ".join(changes[:_MAX_LISTED_CHANGES])}. Restore that, or choose another '
            '`work_dir` or variant name.'
        )
    if changes or not stored:
        return planned
    if _has_checkpoints(job) or stored.status == 'diverged':
        planned.train_seconds = stored.train_seconds
    if stored.step_count == planned.step_count and final_path.exists():
        planned.checkpoint_digest = stored.checkpoint_digest
    is_tested = planned.checkpoint_digest and not _list_changes(stored, planned, 'test')
    if stored.status == 'diverged' or (stored.status == 'finished' and is_tested):
        planned.status, planned.error = stored.status, stored.error
        planned.metrics, planned.conditions = stored.metrics, stored.conditions
    return planned


def run_job(job: Job) -> None:
    """Train and test ``job`` as far as its record requires. Call this in a fresh process."""
    with (job.work_dir / CONSOLE_LOG_NAME).open('ab') as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    cfg, record = _prepare_config(job), JobRecord.read(job.work_dir)
    assert record is not None
    final_path = job.work_dir / FINAL_NAME
    if not record.checkpoint_digest:
        start_time = time.perf_counter()
        try:
            # With `resume` and no checkpoint, the runner would resume from `load_from` instead.
            resume = _has_checkpoints(job)
            train(cfg, str(job.work_dir), resume, job.max_iters, job.seed, launcher='none')
            record.checkpoint_digest = _hash_file(final_path)
        finally:
            record.train_seconds += time.perf_counter() - start_time
            record.write(job.work_dir)
    if record.config.get('test_evaluator'):
        scores = evaluate(cfg, final_path, launcher='none')
        record.metrics, record.conditions = dict(scores), scores.conditions
    record.status = 'finished'
    record.write(job.work_dir)


def _prepare_config(job: Job) -> Config:
    cfg = copy.deepcopy(job.cfg)
    import_modules_from_strings(**cfg.get('custom_imports') or {'imports': []})
    cfg.merge_from_dict({'resume': False, 'randomness.seed': job.seed})
    return cfg


def _list_changes(stored: JobRecord, planned: JobRecord, stage: str) -> list[str]:
    """Describe each difference that invalidates the stored result of ``stage``."""
    changed_values = find_changed_settings(upgrade_stored_config(stored.config), planned.config)
    changes = [
        describe_change(key, *values)
        for key, values in changed_values.items()
        if key.startswith('test_') == (stage == 'test') and not is_data_location(key)
    ]
    digest_name = f'{stage}_content' if f'{stage}_content' in stored.data_digests else stage
    if stored.data_digests.get(digest_name) != planned.data_digests.get(digest_name):
        changes.append('the data has changed')
    # A run stopped by `max_iters` follows the config's schedule, so it can continue to that length.
    is_extension = (
        stored.step_count < planned.step_count <= planned.config['train_cfg']['max_iters']
    )
    if stored.step_count != planned.step_count and not is_extension:
        changes.append(describe_change('max_iters', stored.step_count, planned.step_count))
    return changes


def _compute_digests(
    train: Fingerprint, tests: Sequence[Fingerprint], skipped_metrics: Sequence[str]
) -> dict[str, str]:
    """Return ``JobRecord.data_digests``."""
    probes = [{key: value for key, value in test.items() if key in _PROBE_FIELDS} for test in tests]
    return {
        'train_content': train['digest'],
        'test_content': _hash_json([*(test['digest'] for test in tests), *skipped_metrics]),
        'train': _hash_json(train['probes']),
        'test': _hash_json([*probes, *skipped_metrics]),
    }


def _read_record(job: Job) -> JobRecord | None:
    """Read a job's record. If release 0.5.0 wrote it, a checkpoint identifies its data."""
    record, path = JobRecord.read(job.work_dir), min(job.work_dir.glob('*.pth'), default=None)
    if record and path and record.data_digests.keys() == {'train', 'test'}:
        # The stored digest includes class names, which that release gave to enclosing directories.
        record.data_digests['train'] = _hash_json(
            get_nested(read_checkpoint(path), 'dataset.probes')
        )
    return record


def _has_checkpoints(job: Job) -> bool:
    return any(job.work_dir.glob('*.pth'))


def _hash_file(path: Path) -> str:
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(to_serializable(value), sort_keys=True).encode()).hexdigest()
