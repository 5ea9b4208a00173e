"""The training loop."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import islice
from typing import Any, NoReturn

import numpy as np
import torch
from mmagic.registry import DATA_SAMPLERS, LOOPS
from mmengine.dataset import DefaultSampler, InfiniteSampler
from mmengine.device import get_device
from mmengine.dist import all_gather_object, barrier
from mmengine.hooks import ParamSchedulerHook
from mmengine.runner import IterBasedTrainLoop, Runner
from torch import nn
from torch.utils.data import DataLoader, Dataset

from mmgdpp.core.distributed import get_rank, get_world_size
from mmgdpp.core.network_traits import get_traits
from mmgdpp.datasets import Batch, BatchDataset
from mmgdpp.datasets.base import get_labels
from mmgdpp.datasets.device_dataset import DeviceDataset, upload_batches
from mmgdpp.datasets.stream import stream_batches
from mmgdpp.engine.cuda_graph import GraphedStep, capture, find_eager_reason
from mmgdpp.engine.hooks.gdpp_hook import check_labels_are_enforced
from mmgdpp.engine.hooks.step_hook import list_terms
from mmgdpp.engine.hooks.time_hooks import register_time_hooks
from mmgdpp.engine.host_collectives import compute_host_maximum
from mmgdpp.engine.optim.finite_guard import FiniteGuard, LogVars
from mmgdpp.engine.signals import StopSignals
from mmgdpp.engine.upstream_data import find_batch_error
from mmgdpp.errors import DivergedError, InputError
from mmgdpp.models import BatchPreprocessor
from mmgdpp.models.gans.progressive_gan import ProgressiveGrowth
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.components import find_class
from mmgdpp.utils.seeding import set_stream_seed

# A batch of mmgdpp's or MMagic's datasets, or the error that loading it raised.
LoadResult = Batch | dict | InputError

_DATA_ERROR = -1
_MAX_DEVICE_DATASET_BYTES = 2**31


@LOOPS.register_module()
class ResumableLoop(IterBasedTrainLoop):
    """A loop whose data and noise depend only on the seed, ``iter`` and ``samples_seen``.

    Args:
        runner: A ``GenerativeRunner``, which builds this loop.
        dataloader: The training dataloader or its config.
        max_seconds: The training time. If given, ``max_iters`` only scales the schedule.
        class_balanced: Whether to draw every class equally often.
        **kwargs: As for MMEngine's ``IterBasedTrainLoop``.

    Attributes:
        samples_seen: The number of real samples that all ranks have trained on.
        batch_size: The current batch size of one rank.
        graphed_step: On a CUDA device, the object that captures and replays updates.
    """

    _iter: int
    _prepared_scale: int | None = None
    _is_step_incomplete = False

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader | dict,
        max_seconds: float | None = None,
        class_balanced: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self._num_workers, self._uses_stream = 0, False
        if isinstance(dataloader, dict) and not requires_mmengine_dataloader(dataloader):
            self._num_workers, self._uses_stream = dataloader.get('num_workers', 0), True
            # MMEngine's dataloader then only describes the data, and starts no workers.
            dataloader = {key: dataloader[key] for key in ('dataset', 'sampler', 'batch_size')}
        super().__init__(runner, dataloader, **kwargs)
        self.max_seconds, self._clock = max_seconds, register_time_hooks(runner, max_seconds)
        self.samples_seen = 0
        self.batch_size = self.dataloader.batch_size or 1
        if isinstance(self.dataloader.dataset, BatchDataset):
            self._uses_stream &= isinstance(runner.model.data_preprocessor, BatchPreprocessor)
            Sampler(runner.model).check_sample_shape(self.dataloader.dataset, 'train_dataloader')
        self._balanced_labels = self._get_balanced_labels() if class_balanced else None

    def run(self) -> nn.Module:
        """Train to ``max_iters``, or save and exit on a signal or an exception."""
        runner = self.runner
        runner.fingerprint_dataset()
        self._update_dataset_resolution()
        self._check_batch_size()
        runner.prepare_validation()
        runner.call_hook('before_train')
        check_labels_are_enforced(runner.model, runner.hooks)
        self.graphed_step = self._build_graphed_step()
        runner.record_run()
        runner.call_hook('before_train_epoch')
        guard = FiniteGuard(runner.model, runner.optimizers)
        with (
            StopSignals() as signals,
            self._save_on_error(),
            self.graphed_step.intercept_updates() if self.graphed_step else nullcontext(),
            closing(self._iter_batches()) as batches,
        ):
            while self._iter < self._max_iters and not self.stop_training:
                self._clock.start_step()
                batch = next(batches)
                if isinstance(batch, dict):
                    batch = find_batch_error(batch, runner.model) or batch
                if reason := self._get_stop_reason(signals, batch):
                    self._save_and_stop(reason, batch)
                self._prepare_new_scale()
                self._run_step(batch, guard)
                self._validate_if_due(signals)
                runner.call_hook('after_train_step')
            runner.broadcast_buffers()
            runner.call_hook('after_train_epoch')
            runner.call_hook('after_train')
            barrier()
        return runner.model

    @contextmanager
    def _save_on_error(self) -> Iterator[None]:
        """Save a checkpoint if the block raises between two steps, unless the run has diverged."""
        runner = self.runner
        try:
            yield
        except DivergedError:
            raise
        except Exception:
            if self._is_step_incomplete or runner.is_accumulating:
                runner.logger.warning('An update was incomplete, so no checkpoint was saved.')
                raise
            try:
                runner.call_hook('on_interrupt')
            except Exception as save_error:  # The first exception is the one to report.
                runner.logger.warning(f'No checkpoint was saved: {save_error}')
            else:
                runner.logger.info(f'Stopped after step {self._iter}. Resume the run to continue.')
            raise

    def _prepare_new_scale(self) -> None:
        """Let the generator terms read the data at a new scale, outside the training time."""
        if (scale := self._get_next_scale()) != self._prepared_scale:
            self._prepared_scale = scale
            for term in list_terms(self.runner.hooks):
                term.prepare_step()
            self._clock.start_step()

    def _run_step(self, batch: LoadResult, guard: FiniteGuard) -> None:
        runner = self.runner
        if not runner.model.training:
            runner.model.train()
        runner.call_hook('before_train_iter', batch_idx=self._iter, data_batch=batch)
        self._is_step_incomplete = True
        if self.graphed_step:
            stage_key = (self.batch_size, self._get_next_scale())
            outputs = self.graphed_step.run(partial(self._call_train_step, batch), stage_key)
        else:
            outputs = self._call_train_step(batch)
        guard.check_step(outputs, self._iter + 1, self._iter + 1 == self._max_iters)
        self._complete_step(batch, outputs)

    def _complete_step(self, batch: LoadResult, outputs: LogVars) -> None:
        """Call every hook and count the step, also if a hook raises, so that it can be saved."""
        self.samples_seen += self.batch_size * get_world_size()
        errors = []
        for hook in self.runner.hooks:
            try:
                hook.after_train_iter(
                    self.runner, batch_idx=self._iter, data_batch=batch, outputs=outputs
                )
            except Exception as error:
                if isinstance(hook, ParamSchedulerHook):
                    raise
                errors.append(error)
        self._iter += 1
        self._is_step_incomplete = False
        if errors:
            raise errors[0]

    def _call_train_step(self, batch: LoadResult) -> LogVars:
        runner, dtype = self.runner, self.runner.amp_dtype
        set_stream_seed(runner.seed, 'step', self._iter * get_world_size() + get_rank())
        # Cached casts would outlive the optimizer updates inside the block.
        with torch.autocast(get_device(), dtype, dtype is not None, cache_enabled=False):
            return runner.model.train_step(batch, optim_wrapper=runner.optim_wrapper)

    def _build_graphed_step(self) -> GraphedStep | None:
        runner, is_requested = self.runner, bool(self.runner.cfg.get('cuda_graph'))
        if not capture.is_available():
            if is_requested:
                runner.logger.warning('cuda_graph: training runs eagerly, without a CUDA device.')
            return None
        model, optimizers = runner.model, runner.optimizers
        reason = find_eager_reason(runner.cfg, model, optimizers, runner.schedulers, runner.hooks)
        return GraphedStep(model, optimizers, reason, is_requested)

    def _get_next_scale(self) -> int | None:
        model = self.runner.model
        if isinstance(model, ProgressiveGrowth):
            return model.get_next_scale()
        return int(model._next_scale_int) if hasattr(model, '_next_scale_int') else None

    def _validate_if_due(self, signals: StopSignals) -> None:
        runner = self.runner
        self._decide_current_val_interval()
        is_due = self._iter % self.val_interval == 0 or self._iter == self._max_iters
        if is_due and runner.val_loop is not None and self._iter >= self.val_begin:
            # A launcher sends SIGKILL soon after SIGTERM, possibly before validation ends.
            save = partial(runner.call_hook, 'on_interrupt')
            save_on_signal = (
                nullcontext() if runner.is_accumulating else signals.call_on_signal(save)
            )
            with runner.preserve_training_state(), save_on_signal:
                runner.val_loop.run()

    def _iter_batches(self) -> Generator[LoadResult, None, None]:
        if not self._uses_stream:
            yield from islice(self.dataloader_iterator, self._iter, None)
        dataset, shuffle = self.dataloader.dataset, self.dataloader.sampler.shuffle
        device, num_workers = self.runner.model.data_preprocessor.device, self._num_workers
        if device.type == 'cuda' and self._should_keep_on_device(dataset):
            dataset, num_workers = DeviceDataset(dataset, device), 0
        while True:
            position = (self.runner.seed, self.samples_seen)
            stream = stream_batches(
                dataset, self.batch_size, *position, shuffle, num_workers, self._balanced_labels
            )
            batches = upload_batches(stream, device) if device.type == 'cuda' else stream
            with closing(stream):
                yield next(batches)
                while not self._update_dataset_resolution():
                    yield next(batches)
            self._check_batch_size()

    def _get_balanced_labels(self) -> np.ndarray:
        if not (self._uses_stream and self.dataloader.sampler.shuffle):
            raise InputError(
                'train_cfg.class_balanced sets the order of the samples, so it needs the default '
                'sampler, collation and data preprocessor, and shuffle=True. Set it to False.'
            )
        if isinstance(dataset := self.dataloader.dataset, BatchDataset):
            dataset.get_class_names()  # Raises the reason why a dataset has no classes.
        if (labels := get_labels(dataset)) is None:
            raise InputError(
                'train_cfg.class_balanced needs a dataset with labels. Set it to False.'
            )
        return labels

    def _should_keep_on_device(self, dataset: Dataset) -> bool:
        """Return whether the dataset is small enough for the GPU, and the run reads all of it."""
        if not isinstance(dataset, BatchDataset):
            return False
        byte_count = len(dataset) * dataset.read(np.arange(1)).nbytes
        max_byte_count = min(_MAX_DEVICE_DATASET_BYTES, torch.cuda.mem_get_info()[0] // 10)
        remaining_sample_count = (self._max_iters - self._iter) * self.batch_size
        return byte_count <= max_byte_count and len(dataset) <= remaining_sample_count

    def _update_dataset_resolution(self) -> bool:
        """Set PGGAN's dataset to the next scale and batch size; return whether they changed."""
        dataset = self.dataloader.dataset
        if not (hasattr(dataset, 'update_annotations') and (scale := self._get_next_scale())):
            return False
        has_changed = dataset.update_annotations(scale)
        self.batch_size = dataset.samples_per_gpu
        return has_changed

    def _check_batch_size(self) -> None:
        dataset, global_batch_size = self.dataloader.dataset, self.batch_size * get_world_size()
        if self._uses_stream and len(dataset) < global_batch_size:
            source = getattr(dataset, 'root', None) or getattr(dataset, 'data_root', 'The dataset')
            raise InputError(
                f'{source} has {len(dataset)} images, fewer than one batch of '
                f'{global_batch_size}. Add images, or lower train_dataloader.batch_size.'
            )
        for module in self.runner.model.modules():
            group_size = module.group_size if get_traits(module).groups_samples else 1
            if self.batch_size > group_size and self.batch_size % group_size:
                raise InputError(
                    f'train_dataloader.batch_size must be a multiple of {group_size}, the group '
                    f"size of the discriminator's minibatch layer, got {self.batch_size}."
                )

    def _get_stop_reason(self, signals: StopSignals, batch: LoadResult) -> int:
        """Return a signal number, ``_DATA_ERROR`` or 0. All ranks get the same value."""
        reason = 0
        if isinstance(batch, InputError):
            reason = _DATA_ERROR
        elif signals.received and not self.runner.is_accumulating:
            reason = signals.received[0]  # A checkpoint cannot hold accumulated gradients.
        if get_world_size() > 1:
            highest_reason, has_data_error = compute_host_maximum([reason, reason == _DATA_ERROR])
            reason = _DATA_ERROR if has_data_error else highest_reason
        return reason

    def _save_and_stop(self, reason: int, batch: LoadResult) -> NoReturn:
        self.runner.call_hook('on_interrupt')
        # This also waits for the save: a launcher kills all ranks once one has exited.
        errors = all_gather_object(str(batch) if isinstance(batch, InputError) else None)
        if reason == _DATA_ERROR:
            raise InputError(f'{next(filter(None, errors))} Then continue with `resume`.')
        self.runner.logger.info(f'Stopped after step {self._iter}. Resume the run to continue.')
        raise SystemExit(128 + reason)


def requires_mmengine_dataloader(dataloader: dict) -> bool:
    """Return whether the config has a sampler or collation that ``stream_batches`` lacks."""
    sampler_class = find_class(dataloader['sampler'], DATA_SAMPLERS)
    return sampler_class not in (DefaultSampler, InfiniteSampler) or any(
        key in dataloader for key in ('batch_sampler', 'collate_fn', 'worker_init_fn')
    )
