"""The table of MMagic's registry entries that mmgdpp replaces with a subclass."""

from typing import TypeVar

from mmagic.registry import EVALUATORS, METRICS, MODELS
from mmengine import Registry

_Class = TypeVar('_Class', bound=type)

# Class name: the registry, and the names under which MMagic registers that class.
OVERRIDES: dict[str, tuple[Registry, list[str]]] = {
    # Generates two batches per step where one is enough.
    'DCGAN': (MODELS, ['DCGAN']),
    # Draws BatchNorm's scale from N(0, 1) instead of N(1, 0.02).
    'DCGANGenerator': (MODELS, ['DCGANGenerator']),
    # Has the same fault, and ``init_weights`` raises UnboundLocalError.
    'DCGANDiscriminator': (MODELS, ['DCGANDiscriminator']),
    # Ignores the gradient penalty options of its configs.
    'WGANGP': (MODELS, ['WGANGP']),
    # Both have a fixed width and support only three channels.
    'WGANGPGenerator': (MODELS, ['WGANGPGenerator']),
    'WGANGPDiscriminator': (MODELS, ['WGANGPDiscriminator']),
    # Both support only three channels.
    'PGGANGenerator': (MODELS, ['PGGANGenerator']),
    # Both restart the fade-in on resume, and reject the key order of their dumped config.
    'ProgressiveGrowingGAN': (MODELS, ['PGGAN', 'ProgressiveGrowingGAN']),
    'StyleGAN1': (MODELS, ['StyleGAN1', 'StyleGANV1', 'StyleGANv1']),
    # Both import apex only during training.
    'StyleGAN2': (MODELS, ['StyleGAN2']),
    'StyleGAN3': (MODELS, ['StyleGAN3']),
    # Its statistics buffer joins the autograd graph, which then grows with every step.
    'ADAAug': (MODELS, ['ADAAug']),
    # Lets a metric's failed download end in a traceback.
    'Evaluator': (EVALUATORS, ['Evaluator']),
    # Downloads its network at the first validation, and uses an argument that NumPy removed.
    'PerceptualPathLength': (METRICS, ['PPL', 'PerceptualPathLength']),
    # Both fail on small datasets, on small images and while PGGAN is growing.
    'SlicedWassersteinDistance': (METRICS, ['SWD', 'SlicedWassersteinDistance']),
    'MultiScaleStructureSimilarity': (METRICS, ['MS_SSIM', 'MultiScaleStructureSimilarity']),
    # Fails on mmgdpp's datasets and on gray images, and uses a deprecated SciPy argument.
    'FrechetInceptionDistance': (METRICS, ['FID', 'FID-Full', 'FrechetInceptionDistance']),
    # Fails on gray images and with its default ``fake_nums``.
    'InceptionScore': (METRICS, ['IS', 'InceptionScore']),
}


def register_override(cls: _Class) -> _Class:
    """Register the decorated class in place of MMagic's, according to its row in ``OVERRIDES``."""
    registry, names = OVERRIDES[cls.__name__]
    registry.register_module(names, force=True, module=cls)
    return cls
