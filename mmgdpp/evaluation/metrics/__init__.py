"""Metrics registered in MMagic's ``METRICS``."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)

from .class_modes import ClassModes
from .feature_metrics import FeatureMetrics
from .inception import FrechetInceptionDistance, InceptionScore
from .ivo import InferenceViaOptimization
from .lda_probe import LDAProbe
from .mixture_modes import MixtureModes
from .ms_ssim import MultiScaleStructureSimilarity
from .swd import SlicedWassersteinDistance

__all__ = [
    'ClassModes',
    'FeatureMetrics',
    'FrechetInceptionDistance',
    'InceptionScore',
    'InferenceViaOptimization',
    'LDAProbe',
    'MixtureModes',
    'MultiScaleStructureSimilarity',
    'SlicedWassersteinDistance',
]
