"""A training step whose discriminator and generator updates are replayed as CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from mmagic.structures import DataSample
from mmengine.dist import all_gather_object
from torch import Tensor
from torch.nn.utils import get_total_norm

from mmgdpp.engine.cuda_graph import capture
from mmgdpp.engine.cuda_graph.eligibility import find_dynamic_behavior
from mmgdpp.engine.cuda_graph.probe import StepProbe
from mmgdpp.engine.optim.finite_guard import LogVars
from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper
from mmgdpp.engine.step import adapt_step

if TYPE_CHECKING:
    from mmgdpp.engine.runner import GenerativeRunner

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


@dataclass
class _StageState:
    """What depends on the shapes of the batch and of the active layers."""

    key: tuple
    generator_update_count: int = 0
    graphs: dict[str, _Graph] = field(default_factory=dict)
    retained_tensors: list[Tensor] = field(default_factory=list)


class GraphedStep:
    """Runs training steps, and replays their updates once one replay has matched an eager step.

    The model's ``train_step`` keeps running on the host: it decides which updates are due, and
    maintains the average and PGGAN's schedule. Only ``train_discriminator`` and
    ``train_generator`` are captured, again at each of PGGAN's scales. A step that measures GDPP's
    weight runs eagerly.

    Args:
        runner: The runner, after its hooks' ``before_train``.

    Attributes:
        replay_count: The number of updates that have been replayed.
    """

    def __init__(self, runner: 'GenerativeRunner') -> None:
        self.replay_count = 0
        self._runner, self._model = runner, runner.model
        self._stage = _StageState(())
        self._run_update = self._run_eager_update
        self._is_enabled = True
        if reason := find_dynamic_behavior(runner):
            self._disable(reason)

    @contextmanager
    def intercept_updates(self) -> Iterator[None]:
        """Route the model's updates through this object within a block."""
        with adapt_step(self._model) as adapter, capture.use_side_stream():
            self._auto_weights = adapter.get_auto_weights()
            adapter.run_update = lambda *arguments: self._run_update(*arguments)
            yield

    def run(self, run_step: Callable[[], LogVars], stage_key: tuple) -> LogVars:
        """Run one step.

        Args:
            run_step: Seeds the random generators and calls the model's ``train_step``.
            stage_key: Changes whenever the shapes or the active layers change.
        """
        if not self._is_enabled:
            return run_step()
        if stage_key != self._stage.key:
            self._stage = _StageState(stage_key)
        for optimizer in self._runner.optimizers:
            optimizer.copy_learning_rates()
        max_updates = getattr(self._model, 'max_steps', self._model.generator_steps)
        is_measuring = any(weight.is_update_due(max_updates) for weight in self._auto_weights)
        if is_measuring or self._stage.generator_update_count < WARMUP_UPDATE_COUNT:
            return self._run_with(self._run_eager_update, run_step)
        if self._stage.graphs:
            return self._run_with(self._replay_update, run_step)
        return self._capture_and_verify(run_step)

    def _capture_and_verify(self, run_step: Callable[[], LogVars]) -> LogVars:
        """Run a step eagerly. If it has both updates, undo it and repeat it through graphs."""
        model, parameters = self._model, [p.detach() for p in self._model.parameters()]
        initial_parameters = [parameter.clone() for parameter in parameters]
        host_objects = [*model.modules(), *self._runner.optimizers, *self._auto_weights]
        probe = StepProbe(model.device, [*parameters, *model.buffers()], host_objects)

        def run_probed_update(name: str, update: Callable[..., LogVars], *args: object) -> LogVars:
            with probe.check_update():
                return self._run_eager_update(name, update, *args)

        update_count = self._stage.generator_update_count
        with probe:
            log_vars = self._run_with(run_probed_update, run_step)
        if self._disable_on_any_rank(probe.blocker):
            return log_vars
        if self._stage.generator_update_count == update_count:
            return log_vars
        eager_parameters = [parameter.clone() for parameter in parameters]

        probe.undo_step()
        self._stage.retained_tensors = list(probe.inputs.values())
        try:
            log_vars = self._run_with(self._replay_update, run_step)
            difference = get_total_norm(torch._foreach_sub(parameters, eager_parameters))
            change = get_total_norm(torch._foreach_sub(eager_parameters, initial_parameters))
            is_equal = difference <= MAX_RELATIVE_DIFFERENCE * change
            reason = None if is_equal else 'a replayed step differs from an eager step'
        except RuntimeError as error:
            reason = f'the capture failed ({str(error).splitlines()[0]})'
        if self._disable_on_any_rank(reason):
            probe.undo_step()
            model.zero_grad()
            return run_step()
        self._runner.logger.info('cuda_graph: a replayed step matches an eager step.')
        return log_vars

    def _disable_on_any_rank(self, reason: str | None) -> bool:
        if first_reason := next(filter(None, all_gather_object(reason)), None):
            self._disable(first_reason)
        return not self._is_enabled

    def _disable(self, reason: str) -> None:
        self._is_enabled, self._stage = False, _StageState(())
        self._runner.logger.warning(f'cuda_graph: training runs eagerly, because {reason}.')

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
        if not self._is_enabled:
            return update(*args)
        with self._model.device:  # MMagic draws noise on the default device.
            return update(*args)

    def _replay_update(
        self,
        name: str,
        update: Callable[..., LogVars],
        inputs: Tensor | dict,
        data_samples: DataSample,
        optimizer: GuardedOptimWrapper,
    ) -> LogVars:
        """Replay an update on the given batch, or capture it if it has no graph yet."""
        batch_tensors = _list_batch_tensors(inputs, data_samples)
        if graph := self._stage.graphs.get(name):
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

            logs, replay = capture.capture_graph(run_and_stack_logs)
            graph = self._stage.graphs[name] = _Graph(replay, batch_tensors, *logs)
        return dict(zip(graph.log_names, graph.log_values.clone().unbind(), strict=True))


def _list_batch_tensors(inputs: Tensor | dict, data_samples: DataSample) -> list[Tensor]:
    tensors = [inputs] if isinstance(inputs, Tensor) else list(inputs.values())
    labels = [data_samples.gt_label.label] if 'gt_label' in data_samples else []
    return [*tensors, data_samples.gt_img, *labels]
