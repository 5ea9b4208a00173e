"""GDPP and LD-GAN in plain torch. ``import mmgdpp.plugin`` adds them to MMagic."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.diff_augment import DiffAugment
    from .core.feature_tap import FeatureTap
    from .core.gdpp.loss import gdpp_loss
    from .core.gdpp.regularizer import GDPPRegularizer
    from .core.lda.balancer import DynamicBalancer
    from .core.lda.head import LDAHead
    from .core.lda.incremental_lda import IncrementalLDA
    from .core.lda.loss import LDGANLoss
    from .core.lda.update_schemes import FixedScheme, LogScheme

__version__ = '0.8.0'
__all__ = [
    'DiffAugment',
    'DynamicBalancer',
    'FeatureTap',
    'FixedScheme',
    'GDPPRegularizer',
    'IncrementalLDA',
    'LDAHead',
    'LDGANLoss',
    'LogScheme',
    'gdpp_loss',
]

_MODULES = {
    'DiffAugment': 'core.diff_augment',
    'DynamicBalancer': 'core.lda.balancer',
    'FeatureTap': 'core.feature_tap',
    'FixedScheme': 'core.lda.update_schemes',
    'GDPPRegularizer': 'core.gdpp.regularizer',
    'IncrementalLDA': 'core.lda.incremental_lda',
    'LDAHead': 'core.lda.head',
    'LDGANLoss': 'core.lda.loss',
    'LogScheme': 'core.lda.update_schemes',
    'gdpp_loss': 'core.gdpp.loss',
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `mmgdpp --help` and `mmgdpp report` do not import torch.
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'.{_MODULES[name]}', __name__), name)
