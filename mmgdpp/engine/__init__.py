"""The runner, its training loop, optimizer wrapper, scheduler and hooks."""

import mmgdpp.compat
import mmgdpp.datasets.registration  # noqa: F401

from . import hooks
from .optim.schedulers import FinalDecayLR
from .optim.wrapper import GuardedOptimWrapper
from .runner import GenerativeRunner

__all__ = ['FinalDecayLR', 'GenerativeRunner', 'GuardedOptimWrapper', 'hooks']
