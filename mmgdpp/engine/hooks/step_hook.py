"""Hooks that extend the model's training step."""

from collections.abc import Sequence

from mmagic.registry import HOOKS, MODELS
from mmengine.hooks import Hook
from mmengine.runner import BaseLoop, Runner
from torch import nn

from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.engine.step import GeneratorTerm, StepAdapter, adapt_step
from mmgdpp.errors import InputError
from mmgdpp.utils.model_wrappers import unwrap_module


class StepHook(TrainingHook):
    """A hook that has the model's ``adapter`` from ``before_train`` until training ends."""

    adapter: StepAdapter

    def before_run(self, runner: Runner) -> None:
        """Wrap the loop's ``run`` method, because MMEngine calls no hook after an exception."""
        loop = runner._train_loop
        if not isinstance(loop, BaseLoop):  # Not built: the runner only validates or tests.
            return
        run_loop = loop.run

        def run_adapted_loop() -> nn.Module:
            loop.run = run_loop
            with adapt_step(unwrap_module(runner.model)) as self.adapter:
                return run_loop()

        loop.run = run_adapted_loop


@HOOKS.register_module()
class GeneratorTermHook(StepHook):
    """Add terms to the generator's loss, and store their state in checkpoints.

    Args:
        terms: The config of each ``GeneratorTerm``, which is built from ``MODELS``.
    """

    def __init__(self, terms: Sequence[dict] = ()) -> None:
        self.terms: list[GeneratorTerm] = []
        self._term_configs = terms
        self._resumed_checkpoint: dict = {}

    def build_terms(self, runner: Runner) -> list[GeneratorTerm]:
        """Return the terms of this training run."""
        return [MODELS.build(config) for config in self._term_configs]

    def describe(self) -> str:
        """Return one line for the start-up summary. Call it after ``before_train``."""
        return f'Generator terms: {" + ".join(term.describe() for term in self.terms)}'

    def before_train(self, runner: Runner) -> None:
        """Build and restore the terms. Any download happens here."""
        if not hasattr(model := self.adapter.step.model, 'train_generator'):
            raise InputError(
                f'{type(self).__name__} requires a GAN or VAE with a train_generator method, got '
                f'{type(model).__name__}. Use GDPPRegularizer in its training step.'
            )
        self.terms = self.build_terms(runner)
        for term in self.terms:
            if state := self._resumed_checkpoint.get(term.name):
                term.weight.load_state_dict(state)
                term.load_state_dict(state)
            term.prepare_step()
        self._resumed_checkpoint = {}
        self.adapter.terms += self.terms

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Store each term's state and weight under its name."""
        for term in self.terms:
            if state := term.weight.state_dict() | term.state_dict():
                checkpoint[term.name] = state

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Keep a resumed checkpoint until the terms are built."""
        self._resumed_checkpoint = checkpoint if runner._resume else {}


def list_terms(hooks: Sequence[Hook]) -> list[GeneratorTerm]:
    """Return the generator terms of all ``hooks``. Call it after ``before_train``."""
    return [term for hook in hooks if isinstance(hook, GeneratorTermHook) for term in hook.terms]
