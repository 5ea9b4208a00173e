"""GAN training algorithms."""

from .dcgan import DCGAN
from .ldgan import LDGAN
from .pggan import ProgressiveGrowingGAN
from .projected_gan import ProjectedGAN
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
    'ProjectedGAN',
    'StyleGAN1',
    'StyleGAN2',
    'StyleGAN3',
]
