"""The runner, its training loop, optimizer wrapper, scheduler and hooks."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)

from . import hooks
from .optimizers import GuardedOptimWrapper
from .runner import GenerativeRunner
from .schedulers import FinalDecayLR

__all__ = ['FinalDecayLR', 'GenerativeRunner', 'GuardedOptimWrapper', 'hooks']
