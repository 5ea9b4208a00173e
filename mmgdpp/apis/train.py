"""Train a config."""

from contextlib import nullcontext
from pathlib import Path

from mmengine import Config

from mmgdpp.apis.launch import copy_config_with_launcher, is_first_process
from mmgdpp.datasets import share_dataset_resources
from mmgdpp.engine import GenerativeRunner
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.hooks.time_hooks import check_max_seconds
from mmgdpp.engine.run_identity import check_work_dir, find_latest_checkpoint
from mmgdpp.errors import InputError
from mmgdpp.utils.nested import get_nested, iter_dicts
from mmgdpp.utils.work_dir import lock_work_dir


@share_dataset_resources()
def train(
    cfg: Config,
    work_dir: str | Path | None = None,
    resume: bool = False,
    max_iters: int | None = None,
    seed: int | None = None,
    amp: str | bool | None = None,
    launcher: str | None = None,
    max_seconds: float | None = None,
) -> GenerativeRunner:
    """Train a config and write ``final.pth`` to the work directory.

    Args:
        cfg: The config, as from ``load_config``. It is not modified.
        work_dir: The directory for logs and checkpoints. Defaults to the config's.
        resume: Continue from the latest checkpoint in ``work_dir``, if there is one.
        max_iters: The step at which to stop. A shorter run keeps the config's learning rate
            schedule, and a longer one stretches it.
        seed: The random seed. Defaults to the config's, or to that of the resumed run.
        amp: True, ``'bf16'`` or ``'fp16'`` for mixed precision.
        launcher: ``'none'``, ``'pytorch'``, ``'slurm'`` or ``'mpi'``. None detects torchrun.
        max_seconds: The training time, in place of a number of steps. It excludes start-up,
            validation, snapshots and checkpoints, and the schedule completes within it.

    Returns:
        The runner, with the trained ``model``.

    Raises:
        InputError: If the config, the data or the work directory cannot be used.
        DivergedError: If the gradients stay non-finite.
    """
    cfg = resolve_training_config(
        cfg, work_dir, resume, max_iters, seed, amp, launcher, max_seconds
    )
    check_work_dir(cfg)
    lock = lock_work_dir(Path(cfg.work_dir)) if is_first_process(cfg) else nullcontext()
    with lock:
        if cfg.resume and seed is not None:
            _check_resumed_seed(cfg, seed)
        runner = GenerativeRunner.from_resolved_config(cfg)
        runner.train()
    return runner


def resolve_training_config(
    cfg: Config,
    work_dir: str | Path | None,
    resume: bool,
    max_iters: int | None,
    seed: int | None,
    amp: str | bool | None,
    launcher: str | None,
    max_seconds: float | None,
) -> Config:
    """Return a validated, resolved copy of ``cfg`` with the arguments of ``train`` applied."""
    cfg = copy_config_with_launcher(cfg, launcher)
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or 'work_dirs/run')
    cfg.resume = bool(resume or cfg.get('resume'))
    if seed is not None:
        cfg.merge_from_dict({'randomness.seed': seed})
    if amp:
        cfg.amp = amp
    cfg = resolve_config(cfg)
    keys = ('train_cfg', 'train_dataloader', 'optim_wrapper')
    if missing_keys := [key for key in keys if not cfg.get(key)]:
        raise InputError(
            f'The config has no {", ".join(missing_keys)}, so it can only evaluate weights. '
            'Add what is missing, or inherit a training config.'
        )
    set_max_seconds(cfg, max_seconds, max_iters)
    if max_iters is not None:
        _set_max_iters(cfg, max_iters)
    return cfg


def set_max_seconds(cfg: Config, max_seconds: float | None, max_iters: int | None) -> None:
    """Apply the ``max_seconds`` argument of ``train`` to ``cfg``, in place.

    Raises:
        InputError: If it is not positive, or if the run would have both limits.
    """
    if max_seconds is not None:
        check_max_seconds(max_seconds, '`max_seconds`')
        cfg.merge_from_dict({'train_cfg.max_seconds': max_seconds})
    if max_iters is not None and get_nested(cfg, 'train_cfg.max_seconds') is not None:
        raise InputError(
            '`max_iters` and `max_seconds` (train_cfg.max_seconds) both set the length of the '
            'run. Give only one.'
        )


def _set_max_iters(cfg: Config, max_iters: int) -> None:
    """Set the last step. Schedulers that end before the configured last step are unaffected."""
    if max_iters < 1:
        raise InputError(f'`max_iters` must be >= 1, got {max_iters}.')
    configured_iters = cfg.train_cfg.max_iters
    for scheduler in iter_dicts(cfg.get('param_scheduler')):
        end = scheduler.get('end', configured_iters)
        if 'type' in scheduler and end >= configured_iters:
            scheduler['end'] = max(end, max_iters)
    cfg.train_cfg.max_iters = max_iters


def _check_resumed_seed(cfg: Config, seed: int) -> None:
    if latest := find_latest_checkpoint(cfg):
        path, checkpoint = latest
        if (stored_seed := get_nested(checkpoint, 'meta.seed', seed)) != seed:
            raise InputError(
                f'Cannot resume {path} with `seed` {seed}: the run has the seed {stored_seed}. '
                'Omit it, or choose a new `work_dir`.'
            )
