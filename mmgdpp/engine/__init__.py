"""The runner, its training loop, optimizer wrapper, scheduler and hooks."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)

from . import hooks
from .optim.schedulers import FinalDecayLR
from .optim.wrapper import GuardedOptimWrapper
from .runner import GenerativeRunner

__all__ = ['FinalDecayLR', 'GenerativeRunner', 'GuardedOptimWrapper', 'hooks']
