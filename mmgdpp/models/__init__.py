"""Models, networks and losses registered in MMagic's ``MODELS``."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)

from . import archs, gans, heads, losses
from .data_preprocessors import BatchPreprocessor, PointPreprocessor
from .ema import AveragedGenerator
from .vae import VAE

__all__ = [
    'VAE',
    'AveragedGenerator',
    'BatchPreprocessor',
    'PointPreprocessor',
    'archs',
    'gans',
    'heads',
    'losses',
]
