"""Train and test variants of a config over several seeds, and write their tables and report."""

import copy
import re
import sys
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import torch
from mmengine import Config

from mmgdpp.apis.compare_jobs import CONSOLE_LOG_NAME, Job, dry_run_job, plan_job, run_job
from mmgdpp.apis.processes import list_visible_gpus, run_in_fresh_processes
from mmgdpp.apis.train import set_max_seconds
from mmgdpp.apis.variants import build_gdpp_variants
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.run_identity import list_dataset_roots
from mmgdpp.errors import DivergedError, InputError
from mmgdpp.report import write_report
from mmgdpp.report.job_record import MANIFEST_NAME, JobRecord, write_manifest
from mmgdpp.report.runs import read_groups
from mmgdpp.report.tables import TABLE_NAMES, write_tables
from mmgdpp.report.verdict import Comparison, compare_groups
from mmgdpp.utils.directory_names import build_directory_names
from mmgdpp.utils.outputs import check_output_path
from mmgdpp.utils.work_dir import lock_work_dir

REPORT_NAME = 'report.html'
_OUTPUT_NAMES = (*TABLE_NAMES, REPORT_NAME)
_MAX_DIRECTORY_NAME_LENGTH = 60  # At 4 bytes a character, with a hash, this is under 255 bytes.


def compare(
    variants: Config | Mapping[str, Config],
    work_dir: str | Path,
    seeds: Sequence[int] = (1, 2, 3),
    max_iters: int | None = None,
    amp: str | bool | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    max_seconds: float | None = None,
) -> Comparison:
    """Train and test each variant with each seed. A repeated call runs only what is missing.

    Writes ``results.csv``, ``results.md``, ``results.tex`` and ``report.html`` to ``work_dir``.
    A diverged or failed run is recorded, and the others continue. Each run has its own process,
    so a script must call this under ``if __name__ == '__main__':``.

    Args:
        variants: Configs by name, with the baseline first. One config is run without GDPP, under
            the overrides in its ``baseline`` key, and with GDPP.
        work_dir: The output directory. A run is in ``work_dir/VARIANT/seed-N``.
        seeds: The training seeds.
        max_iters: As for ``train``.
        amp: As for ``train``.
        jobs: The number of concurrent runs. Defaults to the number of GPUs, or else of cores.
        threads: The CPU threads of each run. Defaults to an equal part of the cores.
        max_seconds: As for ``train``: every run gets this training time.

    Returns:
        The runs of each variant, their metric values and the verdicts.

    Raises:
        InputError: Before any run starts, if an argument or a config is invalid, or if
            ``work_dir`` holds runs with other settings.
    """
    work_dir = Path(work_dir).expanduser()
    if isinstance(variants, Config):
        variants = build_gdpp_variants(variants)
    configs = {name: copy.deepcopy(cfg) for name, cfg in variants.items()}
    _check_arguments(configs, seeds, {'max_iters': max_iters, 'jobs': jobs, 'threads': threads})
    for name, cfg in configs.items():
        cfg.update({'amp': amp} if amp else {})
        set_max_seconds(cfg, max_seconds, max_iters)
        _check_variant(name, cfg, work_dir)
    _check_work_dir(work_dir)
    directories = get_variant_directories(configs, work_dir)
    # Variants alternate, so that a change in the machine's load affects their times alike.
    all_jobs = [
        Job(name, cfg, directories[name] / f'seed-{seed}', seed, max_iters)
        for seed in seeds
        for name, cfg in configs.items()
    ]
    core_count = torch.get_num_threads()
    jobs = min(jobs or len(list_visible_gpus()) or core_count, len(all_jobs))
    threads = threads or max(1, core_count // jobs)

    data_digests = _dry_run_variants(all_jobs[: len(configs)], jobs, threads)
    with lock_work_dir(work_dir):
        planned = [(job, plan_job(job, data_digests[job.variant])) for job in all_jobs]
        _retest_earlier_releases([record for _, record in planned])
        for job, record in planned:
            record.write(job.work_dir)
        write_manifest(work_dir, [(job.variant, job.work_dir) for job in all_jobs])
        _run_jobs([job for job, record in planned if record.status == 'unfinished'], jobs, threads)
        comparison = compare_groups(read_groups([work_dir]))
        write_tables(comparison, work_dir)
        write_report([work_dir], work_dir / REPORT_NAME)
    return comparison


def get_variant_directories(variant_names: Collection[str], work_dir: Path) -> dict[str, Path]:
    """Return the directory in ``work_dir`` of each variant's runs."""
    parts = build_directory_names(variant_names, _slugify, (MANIFEST_NAME, *_OUTPUT_NAMES))
    return {name: work_dir / part for name, part in zip(variant_names, parts, strict=True)}


def _slugify(name: str) -> str:
    slug = re.sub(r'[^\w.+=-]+', '-', unicodedata.normalize('NFC', name))
    return slug[:_MAX_DIRECTORY_NAME_LENGTH].strip('.-') or 'variant'


def _check_arguments(
    configs: Mapping[str, Config], seeds: Sequence[int], counts: Mapping[str, int | None]
) -> None:
    if not configs:
        raise InputError('`variants` must have at least one entry.')
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f'`seeds` must be one or more different integers, got {list(seeds)}.')
    for parameter, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f'`{parameter}` must be >= 1, got {count}.')
    for name in configs:
        if not name.strip() or {'Cc', 'Cs', 'Zl', 'Zp'} & set(map(unicodedata.category, name)):
            raise InputError(f'A variant name must be one line of printable text, got {name!r}.')


def _check_variant(name: str, cfg: Config, work_dir: Path) -> None:
    try:
        cfg = resolve_config(cfg)
    except InputError as error:
        raise InputError(f'Variant {name!r}: {error}') from error
    checkpoint_hook = cfg.default_hooks.get('checkpoint')
    if not checkpoint_hook or checkpoint_hook.get('out_dir'):
        raise InputError(
            f'Variant {name!r}: a comparison tests the checkpoint in each work directory. '
            'Enable default_hooks.checkpoint, without out_dir.'
        )
    check_output_path(work_dir, list_dataset_roots(cfg), 'work_dir')


def _check_work_dir(work_dir: Path) -> None:
    existing = [name for name in (*_OUTPUT_NAMES, 'run.json') if (work_dir / name).exists()]
    if existing and not (work_dir / MANIFEST_NAME).exists():
        raise InputError(
            f'{work_dir} holds {existing[0]}, which no comparison wrote. Choose another `work_dir`.'
        )


def _dry_run_variants(first_jobs: Sequence[Job], jobs: int, threads: int) -> dict[str, dict]:
    """Validate each variant in its own process, and return its data digests."""
    _print_progress(f'Checking {len(first_jobs)} variant(s).')
    digests = {}
    tasks = [partial(dry_run_job, job) for job in first_jobs]
    with closing(run_in_fresh_processes(tasks, jobs, threads)) as results:
        for index, result in results:
            if isinstance(result, Exception):
                raise InputError(f'Variant {first_jobs[index].variant!r}: {result}') from result
            digests[first_jobs[index].variant] = result
    return digests


def _retest_earlier_releases(records: Sequence[JobRecord]) -> None:
    """Before new scores are added, plan to repeat the tests whose conditions were not recorded."""
    if any(record.status == 'unfinished' for record in records):
        for record in records:
            if record.status == 'finished' and record.metrics and record.conditions is None:
                record.status = 'unfinished'


def _run_jobs(pending_jobs: Sequence[Job], jobs: int, threads: int) -> None:
    _print_progress(
        f'{len(pending_jobs)} run(s) to do, up to {jobs} at a time. '
        f'Each logs to {CONSOLE_LOG_NAME} in its directory.'
    )
    tasks = [partial(run_job, job) for job in pending_jobs]
    with closing(run_in_fresh_processes(tasks, jobs, threads)) as results:
        for done_count, (index, error) in enumerate(results, 1):
            job = pending_jobs[index]
            record = JobRecord.read(job.work_dir)
            assert record is not None
            if error is not None:
                record.status = 'diverged' if isinstance(error, DivergedError) else 'failed'
                record.error = str(error)
                record.write(job.work_dir)
            _print_progress(
                f'[{done_count}/{len(tasks)}] {job.work_dir} {record.status} after '
                f'{record.train_seconds:.0f} s. {record.error}'.rstrip()
            )


def _print_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
