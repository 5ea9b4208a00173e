"""The one owner of a model's wrapped ``train_step`` and its two updates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from mmagic.structures import DataSample
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmgdpp.core.gdpp.auto_weight import AutoWeight
from mmgdpp.engine.step.augmentation import InputAugmentation
from mmgdpp.engine.step.record import GeneratorStep
from mmgdpp.engine.step.term import GeneratorTerm
from mmgdpp.errors import InputError

# ``train_discriminator`` or ``train_generator``.
Update = Callable[[Tensor | dict, DataSample, OptimWrapper], dict]

_ADAPTERS: dict[BaseModel, 'StepAdapter'] = {}


class StepAdapter:
    """Adds terms, augmentation and graph replay to a model's step. Get it from ``adapt_step``.

    Attributes:
        step: The record of the current step.
        terms: The terms to add to the generator's loss.
        augmentation: The augmentation of the discriminator's input, if any.
        run_update: If set, each update runs as ``run_update(method_name, update, *arguments)``.
    """

    def __init__(self, model: BaseModel) -> None:
        self.step = GeneratorStep(model)
        self.terms: list[GeneratorTerm] = []
        self.augmentation: InputAugmentation | None = None
        self.run_update: Callable[..., dict] | None = None

    def get_auto_weights(self) -> list[AutoWeight]:
        """Return the automatic weights of the terms."""
        return [term.weight.auto_weight for term in self.terms if term.weight.auto_weight]

    def wrap_methods(self) -> dict[str, Callable[..., dict]]:
        """Return the replacement of each method that the model has."""
        model = self.step.model
        methods: dict[str, Callable[..., dict]] = {
            'train_step': partial(self._train_step, model.train_step)
        }
        for wrapper in (self._train_discriminator, self._train_generator):
            if method := getattr(model, name := wrapper.__name__[1:], None):
                methods[name] = partial(self._dispatch, name, partial(wrapper, method))
        return methods

    def _train_step(self, train_step: Callable[..., dict], *args: Any, **kwargs: Any) -> dict:
        for term in self.terms:
            term.prepare_step()
        with (
            self.step.record_step() if self.terms else nullcontext(),
            self.augmentation.activate() if self.augmentation else nullcontext(),
        ):
            return train_step(*args, **kwargs)

    def _dispatch(
        self,
        name: str,
        update: Update,
        inputs: Tensor | dict,
        data_samples: DataSample,
        optimizer_wrapper: OptimWrapper,
    ) -> dict:
        arguments = (inputs, data_samples, optimizer_wrapper)
        return self.run_update(name, update, *arguments) if self.run_update else update(*arguments)

    def _train_discriminator(
        self, update: Update, inputs: Tensor | dict, samples: DataSample, optimizer: OptimWrapper
    ) -> dict:
        step = self.step
        with step.record_update(inputs, samples), step.record_discriminator_calls():
            log_vars = update(inputs, samples, optimizer)
        return log_vars | (self.augmentation.update_probability(step) if self.augmentation else {})

    def _train_generator(
        self, update: Update, inputs: Tensor | dict, samples: DataSample, optimizer: OptimWrapper
    ) -> dict:
        if not self.terms:
            return update(inputs, samples, optimizer)
        proxy = _OptimWrapperProxy(optimizer, partial(self._add_terms, optimizer))
        with self.step.record_update(inputs, samples):
            log_vars = update(inputs, samples, proxy)
        if not proxy.was_updated:
            raise InputError(
                'A generator term, such as GDPP, requires train_generator to call '
                'optimizer_wrapper.update_params(loss). Add that call, or use GDPPRegularizer.'
            )
        if hasattr(optimizer, 'skipped') and optimizer.should_update():
            for term in self.terms:
                term.finish_update(optimizer.skipped)
        return log_vars | self.step.log_vars

    def _add_terms(self, optimizer: OptimWrapper, main_loss: Tensor) -> Tensor:
        step, scaler, losses = self.step, getattr(optimizer, 'scaler', None), []
        for term in self.terms:
            loss = term.compute_loss(step)
            weight = term.weight.compute(loss, main_loss, step.model.generator.parameters(), scaler)
            losses.append(loss := loss * weight)
            if isinstance(weight, Tensor):
                step.log_vars[f'{term.name}_weight'] = weight
            logged = step.log_vars.get(term.loss_name)
            step.log_vars[term.loss_name] = (loss if logged is None else logged + loss).detach()
        return main_loss + sum(losses[1:], losses[0])


@contextmanager
def adapt_step(model: BaseModel) -> Iterator[StepAdapter]:
    """Route the methods of ``model`` through its adapter within a block. Nested blocks share it."""
    if model in _ADAPTERS:
        yield _ADAPTERS[model]
        return
    adapter = _ADAPTERS[model] = StepAdapter(model)
    attributes, methods = vars(model), adapter.wrap_methods()
    originals = {name: attributes[name] for name in methods if name in attributes}  # If compiled.
    attributes.update(methods)
    try:
        yield adapter
    finally:
        del _ADAPTERS[model]
        for name in methods:
            del attributes[name]
        attributes.update(originals)


class _OptimWrapperProxy:
    """An optimizer wrapper that applies ``loss_transform`` to the loss in ``update_params``."""

    def __init__(self, wrapper: OptimWrapper, loss_transform: Callable[[Tensor], Tensor]) -> None:
        self._wrapper, self._loss_transform = wrapper, loss_transform
        self.was_updated = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapper, name)

    def update_params(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        self.was_updated = True
        self._wrapper.update_params(self._loss_transform(loss), *args, **kwargs)
