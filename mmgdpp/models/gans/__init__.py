"""GAN training algorithms."""

from .dcgan import DCGAN
from .ldgan import LDGAN
from .pggan import ProgressiveGrowingGAN
from .stylegan1 import StyleGAN1
from .stylegan2 import StyleGAN2, StyleGAN3
from .wgan import WGAN
from .wgan_gp import WGANGP

__all__ = [
    'DCGAN',
    'LDGAN',
    'WGAN',
    'WGANGP',
    'ProgressiveGrowingGAN',
    'StyleGAN1',
    'StyleGAN2',
    'StyleGAN3',
]
