"""Replay a model's updates as CUDA graphs: the ``cuda_graph`` config key."""

from . import capture
from .eligibility import find_eager_reason
from .graphed_step import GraphedStep

__all__ = ['GraphedStep', 'capture', 'find_eager_reason']
