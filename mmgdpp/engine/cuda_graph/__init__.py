"""Replay a model's updates as CUDA graphs: the ``cuda_graph`` config key."""

from . import capture
from .graphed_step import GraphedStep

__all__ = ['GraphedStep', 'capture']
