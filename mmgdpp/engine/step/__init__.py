"""Extend the training step of an MMagic model, which has no extension points of its own."""

from .adapter import StepAdapter, adapt_step
from .record import GeneratorStep
from .term import GeneratorTerm

__all__ = ['GeneratorStep', 'GeneratorTerm', 'StepAdapter', 'adapt_step']
