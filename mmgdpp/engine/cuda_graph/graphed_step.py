"""A training step whose discriminator and generator updates are replayed as CUDA graphs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from logging import INFO, WARNING

import torch
from mmagic.structures import DataSample
from mmengine import print_log
from mmengine.dist import all_gather_object
from mmengine.model import BaseModel
from torch import Tensor
from torch.nn.utils import get_total_norm

from mmgdpp.engine.cuda_graph import capture
from mmgdpp.engine.cuda_graph.probe import StepProbe
from mmgdpp.engine.optim.finite_guard import LogVars
from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper
from mmgdpp.engine.step import adapt_step

# Eager generator updates before a capture. They create optimizer states and cached constants.
WARMUP_UPDATE_COUNT = 3
# The largest accepted difference between a replayed and an eager parameter update, relative to
# the update's norm. cuDNN's results are not reproducible, and Adam amplifies their noise.
MAX_RELATIVE_DIFFERENCE = 0.1


@dataclass
class _Graph:
    """One captured update, with the tensors that it reads its batch from and logs to."""

    replay: Callable[[], None]
    batch_tensors: list[Tensor]
    log_names: list[str]
    log_values: Tensor


# The graphs of one kind of step, by method name. The generator's reads the discriminator's outputs.
_StepGraphs = dict[str, _Graph]


@dataclass
class _StageState:
    """What depends on the shapes of the batch and of the active layers."""

    key: tuple = ()
    generator_update_count: int = 0
    graphs: dict[Hashable, _StepGraphs] = field(default_factory=dict)
    # One pool per method, so that a generator update never overwrites its inputs.
    pools: dict[str, capture.GraphPool] = field(
        default_factory=lambda: defaultdict(capture.GraphPool)
    )
    retained_tensors: list[Tensor] = field(default_factory=list)


class GraphedStep:
    """Runs training steps, and replays their updates once one replay has matched an eager step.

    The model's ``train_step`` keeps running on the host: it decides which updates are due, and
    maintains the average and PGGAN's schedule. Only ``train_discriminator`` and
    ``train_generator`` are captured: once for each kind of step, and again at each of PGGAN's
    scales. Kinds differ in the model's ``get_step_kind()`` and in the loss weights they measure.

    Args:
        model: The model, after the hooks' ``before_train``.
        optimizers: Its optimizer wrappers.
        eager_reason: The result of ``find_eager_reason``.
        is_requested: Whether the config sets ``cuda_graph=True``. Otherwise, eager steps cause no
            warning, and graphs that leave too little memory for validation are released.

    Attributes:
        eager_reason: Why the steps run eagerly, or None.
        replay_count: The number of updates that have been replayed.
    """

    def __init__(
        self,
        model: BaseModel,
        optimizers: Sequence[GuardedOptimWrapper],
        eager_reason: str | None,
        is_requested: bool,
    ) -> None:
        self.eager_reason, self.replay_count = eager_reason, 0
        self._model, self._optimizers, self._is_requested = model, optimizers, is_requested
        self._stage = _StageState()
        self._run_update: Callable[..., LogVars] = self._run_eager_update
        if eager_reason is None:
            for optimizer in optimizers:
                optimizer.use_fused_kernel()
        elif is_requested:
            self._disable(eager_reason)

    def describe(self) -> str:
        """Return one line for the start-up summary."""
        return f'CUDA graphs: {f"off, because {self.eager_reason}" if self.eager_reason else "on"}'

    @contextmanager
    def intercept_updates(self) -> Iterator[None]:
        """Route the model's updates through this object within a block, then release the graphs."""
        if self.eager_reason:
            yield
            return
        with adapt_step(self._model) as adapter, capture.use_side_stream():
            self._auto_weights = adapter.get_auto_weights()
            adapter.run_update = lambda *arguments: self._run_update(*arguments)
            try:
                yield
            finally:
                self._start_stage()

    def run(self, run_step: Callable[[], LogVars], stage_key: tuple) -> LogVars:
        """Run one step.

        Args:
            run_step: Seeds the random generators and calls the model's ``train_step``.
            stage_key: Changes whenever the shapes or the active layers change.
        """
        if self.eager_reason:
            return run_step()
        if stage_key != self._stage.key:
            self._start_stage(stage_key)
        for optimizer in self._optimizers:
            optimizer.copy_learning_rates()
        kind = self._get_step_kind()
        if kind is None or self._stage.generator_update_count < WARMUP_UPDATE_COUNT:
            return run_step()
        if graphs := self._stage.graphs.get(kind):
            return self._run_with(partial(self._replay_update, graphs), run_step)
        return self._capture_or_disable(kind, run_step)

    def _get_step_kind(self) -> Hashable:
        """Return the key of the next step's graphs, or None if its generator updates may differ."""
        model = self._model
        max_updates = getattr(model, 'max_steps', model.generator_steps)
        is_measured = tuple(weight.is_update_due(max_updates) for weight in self._auto_weights)
        if max_updates > 1 and any(is_measured):
            return None
        return is_measured, model.get_step_kind() if hasattr(model, 'get_step_kind') else None

    def _capture_or_disable(self, kind: Hashable, run_step: Callable[[], LogVars]) -> LogVars:
        """Run a step that has no graphs. After any failure, undo it and continue eagerly."""
        model = self._model
        host_objects = [*model.modules(), *self._optimizers, *self._auto_weights]
        probe = StepProbe(model.device, [*model.parameters(), *model.buffers()], host_objects)
        try:
            log_vars, reason = self._capture_and_verify(kind, run_step, probe)
        except RuntimeError as error:
            log_vars, reason = {}, f'the capture failed ({str(error).strip().splitlines()[0]})'
        if reason := _get_first_reason(reason):
            probe.undo_step()
            model.zero_grad()
            self._disable(reason)
            return run_step()
        return log_vars

    def _capture_and_verify(
        self, kind: Hashable, run_step: Callable[[], LogVars], probe: StepProbe
    ) -> tuple[LogVars, str | None]:
        """Run a step eagerly, undo it and repeat it through graphs. Also return any failure."""
        stage, parameters = self._stage, [p.detach() for p in self._model.parameters()]
        initial_parameters = [parameter.clone() for parameter in parameters]

        def run_probed_update(name: str, update: Callable[..., LogVars], *args: object) -> LogVars:
            with probe.check_update():
                return self._run_eager_update(name, update, *args)

        update_count = stage.generator_update_count
        with probe:
            log_vars = self._run_with(run_probed_update, run_step)
        # Unless the model tells them apart, a step of this kind can have a generator update.
        has_all_updates = stage.generator_update_count > update_count or hasattr(
            self._model, 'get_step_kind'
        )
        if (blocker := _get_first_reason(probe.blocker)) or not has_all_updates:
            return log_vars, blocker
        eager_parameters = [parameter.clone() for parameter in parameters]

        probe.undo_step()
        stage.retained_tensors += probe.inputs.values()
        graphs = stage.graphs[kind] = {}
        log_vars = self._run_with(partial(self._replay_update, graphs), run_step)
        difference = get_total_norm(torch._foreach_sub(parameters, eager_parameters))
        change = get_total_norm(torch._foreach_sub(eager_parameters, initial_parameters))
        if not difference <= MAX_RELATIVE_DIFFERENCE * change:
            return log_vars, 'a replayed step differs from an eager step'
        if not (self._is_requested or capture.has_spare_memory()):
            return log_vars, 'the graphs take over half of the available GPU memory'
        return log_vars, None

    def _disable(self, reason: str) -> None:
        self.eager_reason = reason
        self._start_stage()
        level = WARNING if self._is_requested else INFO
        print_log(f'cuda_graph: training runs eagerly, because {reason}.', 'current', level)

    def _start_stage(self, key: tuple = ()) -> None:
        for pool in self._stage.pools.values():
            pool.release()
        self._stage = _StageState(key)

    def _run_with(self, run_update: Callable, run_step: Callable[[], LogVars]) -> LogVars:
        self._run_update = run_update
        try:
            return run_step()
        finally:
            self._run_update = self._run_eager_update

    def _run_eager_update(
        self, name: str, update: Callable[..., LogVars], *args: object
    ) -> LogVars:
        self._stage.generator_update_count += name == 'train_generator'
        if self.eager_reason:
            return update(*args)
        with self._model.device:  # MMagic draws noise on the default device.
            return update(*args)

    def _replay_update(
        self,
        graphs: _StepGraphs,
        name: str,
        update: Callable[..., LogVars],
        inputs: Tensor | dict,
        data_samples: DataSample,
        optimizer: GuardedOptimWrapper,
    ) -> LogVars:
        """Replay an update on the given batch, or capture it if it has no graph yet."""
        batch_tensors = _list_batch_tensors(inputs, data_samples)
        if graph := graphs.get(name):
            if [t.shape for t in batch_tensors] != [t.shape for t in graph.batch_tensors]:
                return self._run_eager_update(name, update, inputs, data_samples, optimizer)
            torch._foreach_copy_(graph.batch_tensors, batch_tensors)
            graph.replay()
            self.replay_count += 1
            optimizer._inner_count += 1
            for auto_weight in self._auto_weights if name == 'train_generator' else ():
                auto_weight.calls += 1
        else:

            def run_and_stack_logs() -> tuple[list[str], Tensor]:
                log_vars = self._run_eager_update(name, update, inputs, data_samples, optimizer)
                values = [torch.as_tensor(value).detach().float() for value in log_vars.values()]
                return list(log_vars), torch.stack(values)

            logs, replay = self._stage.pools[name].capture(run_and_stack_logs)
            graph = graphs[name] = _Graph(replay, batch_tensors, *logs)
        return dict(zip(graph.log_names, graph.log_values.clone().unbind(), strict=True))


def _get_first_reason(reason: str | None) -> str | None:
    """Return the reason of the lowest rank that has one. All ranks must call this."""
    return next(filter(None, all_gather_object(reason)), None)


def _list_batch_tensors(inputs: Tensor | dict, data_samples: DataSample) -> list[Tensor]:
    values = [inputs] if isinstance(inputs, Tensor) else list(inputs.values())
    labels = data_samples.gt_label.label if 'gt_label' in data_samples else None
    return [x for x in (*values, data_samples.get('gt_img'), labels) if isinstance(x, Tensor)]
