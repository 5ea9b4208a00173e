"""MMEngine's Runner, extended to stop, resume and distribute a run safely."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import cached_property
from itertools import count
from logging import INFO, LogRecord
from pathlib import Path
from typing import Any, Self

import torch
from mmagic.registry import DATASETS, RUNNERS
from mmengine import Config, DefaultScope, MMLogger
from mmengine.device import get_device
from mmengine.dist import broadcast, is_distributed, master_only
from mmengine.model import convert_sync_batchnorm, revert_sync_batchnorm
from mmengine.optim import OptimWrapper, OptimWrapperDict, _ParamScheduler
from mmengine.runner import Runner
from torch import Tensor, nn

from mmgdpp.compat.cpu_launch import skip_cuda_device_selection
from mmgdpp.core.module_state import preserve_buffers
from mmgdpp.datasets.base import list_class_names
from mmgdpp.datasets.fingerprint import compute_fingerprint
from mmgdpp.engine import run_identity
from mmgdpp.engine.class_balancing import is_conditional, resolve_class_balancing
from mmgdpp.engine.config.batch_statistics import resolve_batch_statistics
from mmgdpp.engine.config.class_names import add_class_names, needs_class_names
from mmgdpp.engine.config.gdpp_features import keep_stored_features
from mmgdpp.engine.config.resolution import AMP_DTYPES, resolve_config
from mmgdpp.engine.fine_tuning import prepare_fine_tuning
from mmgdpp.engine.hooks.score_hook import ScoreHook
from mmgdpp.engine.loops import ResumableLoop
from mmgdpp.engine.optim.state import list_optimizers, list_schedulers, restore_optimizers
from mmgdpp.engine.optim.targets import check_optimizer_targets
from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper
from mmgdpp.engine.resume_plan import ResumePlan
from mmgdpp.engine.summary import describe_run
from mmgdpp.errors import DivergedError
from mmgdpp.models.gans import DCGAN
from mmgdpp.utils.allocator import configure_allocator
from mmgdpp.utils.checkpoint import load_weights, read_checkpoint, write_checkpoint
from mmgdpp.utils.config_text import format_config
from mmgdpp.utils.local_paths import describe_dataset_roots, redact_paths
from mmgdpp.utils.work_dir import write_resolved_config, write_run_info

_RUN_INDICES = count()


@RUNNERS.register_module()
class GenerativeRunner(Runner):
    """Train and test an MMagic GAN config. Build it with ``from_cfg``.

    It reads four top-level config keys that MMEngine does not: ``amp``, ``channels_last``,
    ``cuda_graph`` and ``reuse_fakes``.
    """

    train_loop: ResumableLoop
    _has_loaded: bool
    _resume: bool
    _resume_plan: ResumePlan | None = None
    _training_weights: dict[str, Tensor] | None = None

    def __init__(self, *args: Any, experiment_name: str | None = None, **kwargs: Any) -> None:
        # MMEngine keys its logger and visualizer by this name and the current second, so two
        # runs started together in one process would share them.
        name = f'{experiment_name or "run"}{next(_RUN_INDICES)}'
        super().__init__(*args, experiment_name=name, **kwargs)
        self.register_hook(ScoreHook())

    @classmethod
    def from_cfg(cls, cfg: Config) -> Self:
        """Resolve ``cfg`` and build the runner.

        Raises:
            InputError: If ``cfg`` is invalid, or cannot continue the run that it is to resume.
                Nothing has been written at that point.
        """
        return cls.from_resolved_config(resolve_config(cfg))

    @classmethod
    def from_resolved_config(cls, cfg: Config) -> Self:
        """Build the runner from a result of ``resolve_config``, which it modifies."""
        resume_plan = resolve_run_settings(cfg)
        runner = super().from_cfg(cfg)
        runner._resume_plan = resume_plan
        return runner

    def train(self) -> nn.Module:
        """Train, unless that would overwrite another run's checkpoints or write to the dataset."""
        run_identity.check_work_dir(self.cfg)
        if get_device() == 'cpu':
            configure_allocator()
        return super().train()

    @cached_property
    def amp_dtype(self) -> torch.dtype | None:
        """The autocast dtype of a training step, or None for full precision."""
        return AMP_DTYPES.get(self.cfg.get('amp'))

    @property
    def optimizers(self) -> list[GuardedOptimWrapper]:
        """Every optimizer wrapper."""
        return list_optimizers(self.optim_wrapper)

    @property
    def schedulers(self) -> list[_ParamScheduler]:
        """The parameter schedulers of all optimizers."""
        return list_schedulers(self.param_schedulers)

    @property
    def is_accumulating(self) -> bool:
        """Whether some gradients have been accumulated but not yet applied."""
        return any(o._accumulative_counts > 1 and o.get_gradients() for o in self.optimizers)

    def setup_env(self, env_cfg: dict) -> None:
        """Start the process group, with gloo if there is no GPU."""
        is_cpu = get_device() == 'cpu'
        if is_cpu:
            env_cfg = {**env_cfg, 'dist_cfg': {**env_cfg.get('dist_cfg', {}), 'backend': 'gloo'}}
        if self.distributed and not is_distributed():
            atexit.register(_close_process_group)  # Otherwise gloo's threads can abort the exit.
        with skip_cuda_device_selection() if is_cpu else nullcontext():
            super().setup_env(env_cfg)

    def set_randomness(self, seed: int | None, deterministic: bool = False, **_: Any) -> None:
        """Give all ranks one seed. The loop derives each rank's noise and data from it."""
        super().set_randomness(seed, False, deterministic)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        """Build a logger that writes MMEngine's environment and config dumps to the file only."""
        logger = super().build_logger(*args, **kwargs)
        logger.handlers[0].addFilter(_is_console_record)
        return logger

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        """Move the model to the device, unwrapped: ``GuardedOptimWrapper`` averages gradients."""
        if not self.distributed:
            model = revert_sync_batchnorm(model)
        elif self.cfg.get('sync_bn'):
            model = convert_sync_batchnorm(model, self.cfg.sync_bn)
        if self.cfg.get('channels_last'):
            nn.Module.to(model, memory_format=torch.channels_last)
        if isinstance(model, DCGAN):
            model.reuse_fakes = bool(self.cfg.get('reuse_fakes'))
        return model.to(get_device())

    def build_optim_wrapper(self, optim_wrapper: dict) -> OptimWrapper | OptimWrapperDict:
        """Build the optimizers, without the debug output of PGGAN's constructor."""
        if isinstance(optim_wrapper, dict):
            check_optimizer_targets(optim_wrapper, self.model)
        with redirect_stdout(None):
            return super().build_optim_wrapper(optim_wrapper)

    def dump_config(self) -> None:
        """Do nothing: ``record_run`` writes the config once all checks have passed."""

    @master_only
    def fingerprint_dataset(self) -> None:
        """Describe the training data for checkpoints, before PGGAN changes its resolution."""
        roots = describe_dataset_roots(run_identity.list_dataset_roots(self.cfg))
        self._dataset_info: dict = compute_fingerprint(self.train_dataloader.dataset) | roots

    @master_only
    def record_run(self) -> None:
        """Write the resolved config and ``run.json``, and log a summary, if any step remains."""
        if self.iter < self.max_iters:
            work_dir, config = Path(self.work_dir), self._stored_config
            write_resolved_config(work_dir, format_config(config), self.cfg.filename)
            write_run_info(
                work_dir, config, self.seed, self.max_iters, self._dataset_info['digest']
            )
            for line in describe_run(self):
                self.logger.info(line)

    @cached_property
    def _stored_config(self) -> dict:
        config = run_identity.get_stored_config(self.cfg)
        return config | {'randomness': {**config.get('randomness', {}), 'seed': self.seed}}

    def broadcast_buffers(self) -> None:
        """Copy the first rank's buffers, which are the saved ones, to every rank."""
        if self.distributed:
            for buffer in self.model.buffers():
                broadcast(buffer)

    def prepare_validation(self) -> None:
        """Let the metrics load their networks and check their inputs before training starts."""
        loop = self.val_loop
        if hasattr(loop, 'evaluators') and self.val_begin <= self.max_iters:
            for evaluator, dataloader in zip(loop.evaluators, loop.dataloaders, strict=True):
                evaluator.prepare_metrics(self.model, dataloader)

    @contextmanager
    def preserve_training_state(self) -> Iterator[None]:
        """Run a block on copies of the buffers. A checkpoint saved in it holds the originals."""
        self.broadcast_buffers()
        self._training_weights = self.model.state_dict()
        try:
            with preserve_buffers(self.model):
                yield
        finally:
            self._training_weights = None

    @master_only
    def save_checkpoint(
        self, out_dir: str | Path, filename: str, save_optimizer: bool = True, **_: Any
    ) -> None:
        """Write the state after the completed steps.

        Raises:
            DivergedError: If a weight or buffer is not finite. Nothing is written then.
        """
        weights = self._training_weights or self.model.state_dict()
        for name, tensor in weights.items():
            weights[name] = tensor.to('cpu', memory_format=torch.contiguous_format)
            if not weights[name].isfinite().all():
                raise DivergedError(f'{name} is not finite, so {filename} was not written.')
        meta = {'iter': self.iter, 'samples_seen': self.train_loop.samples_seen, 'seed': self.seed}
        checkpoint = {
            'config': redact_paths(self._stored_config),
            'dataset': self._dataset_info,
            'meta': meta,
            'state_dict': weights,
        }
        if save_optimizer:
            checkpoint['optimizer'] = self.optim_wrapper.state_dict()
            checkpoint['param_schedulers'] = [s.state_dict() for s in self.schedulers]
        self.call_hook('before_save_checkpoint', checkpoint=checkpoint)
        write_checkpoint(checkpoint, Path(out_dir, filename))

    def load_or_resume(self) -> None:
        """Resume from the run's latest checkpoint. Without one, start from ``load_from``."""
        if self._has_loaded:
            return
        if resume_plan := self._resume_plan:
            self._resume_plan = None  # It holds a whole checkpoint.
            self._restore_run(resume_plan)
            return
        if self._resume:
            self.logger.info(f'No checkpoint in {self.work_dir} yet: starting from step 0.')
        self._resume = False  # Hooks read it to decide whether to restore their state.
        if self._load_from:
            self.load_checkpoint(self._load_from)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        """Load a checkpoint's weights. For training, only those that ``fine_tuning`` selects."""
        checkpoint, notices = read_checkpoint(filename), []
        if isinstance(self._train_loop, ResumableLoop):
            names = list_class_names(self.train_dataloader.dataset)
            notices = prepare_fine_tuning(
                self.model, self.cfg.to_dict()['model'], checkpoint, names
            )
        self._load_weights(checkpoint, filename)
        for notice in notices:
            self.logger.warning(f'Starting from {filename}. {notice}')
        return checkpoint

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        """Continue the run that a checkpoint stores, with its seed."""
        checkpoint, dataset = read_checkpoint(filename), self.train_dataloader.dataset
        self._restore_run(run_identity.plan_resume(self.cfg, Path(filename), checkpoint, dataset))

    def _load_weights(self, checkpoint: dict, source: str | Path) -> None:
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        load_weights(self.model, checkpoint, source)
        self._has_loaded = True

    def _restore_run(self, plan: ResumePlan) -> None:
        checkpoint, loop, self._resume = plan.checkpoint, self.train_loop, True
        self._load_weights(checkpoint, plan.path)
        meta = checkpoint['meta']
        loop._iter, loop.samples_seen, self._seed = meta['iter'], meta['samples_seen'], meta['seed']
        step_count = 0 if loop.max_seconds else self.iter  # TimeBudgetHook advances by time.
        restore_optimizers(self.optim_wrapper, self.schedulers, plan, step_count)
        self.call_hook('after_resume', checkpoint=checkpoint)
        self.logger.info(f'Resumed from {plan.path} after step {self.iter}, with seed {self.seed}.')
        if self.iter >= self.max_iters:
            self._stored_config = checkpoint['config']
            self.logger.info(f'No steps remain up to {self.max_iters}, so the run is unchanged.')
            return
        for key, (stored, new) in plan.changed_values.items():
            self.logger.warning(f'From step {self.iter + 1}, {key} is {new!r}; it was {stored!r}.')
        for change in plan.dataset_changes:
            self.logger.warning(change)


def resolve_run_settings(cfg: Config) -> ResumePlan | None:
    """Add what the dataset and a resumed run determine to a resolved config, in place.

    Returns:
        The plan for resuming, if ``cfg.resume`` is set and there is a checkpoint.
    """
    resume_plan = None
    latest = cfg.get('resume') and run_identity.find_latest_checkpoint(cfg)
    if cfg.get('train_dataloader') and (
        latest or is_conditional(cfg.model) or needs_class_names(cfg.model)
    ):
        with DefaultScope.overwrite_default_scope('mmagic'):
            dataset = DATASETS.build(cfg.train_dataloader.dataset)
        add_class_names(cfg.model, dataset)
        resolve_class_balancing(cfg, dataset, latest[1].get('config', {}) if latest else None)
        resolve_batch_statistics(cfg.model, latest[1] if latest else None)
        if latest:
            keep_stored_features(cfg, latest[1].get('config', {}))
            resume_plan = run_identity.plan_resume(cfg, *latest, dataset)
            cfg.merge_from_dict({'randomness.seed': resume_plan.checkpoint['meta']['seed']})
    return resume_plan


def _close_process_group() -> None:
    if is_distributed():
        torch.distributed.destroy_process_group()


def _is_console_record(record: LogRecord) -> bool:
    message = record.getMessage()
    return record.levelno > INFO or not ('\n' in message or message.startswith('Add to optimizer'))
