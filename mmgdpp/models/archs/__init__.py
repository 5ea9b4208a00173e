"""Generator, discriminator and encoder networks."""

from .conv_encoder import ConvEncoder
from .conv_stack import ConvStackDiscriminator, ConvStackGenerator
from .dcgan import DCGANDiscriminator, DCGANGenerator
from .glu_generator import GLUGenerator
from .mlp import MLPDiscriminator, MLPGenerator
from .pggan import PGGANGenerator
from .projected_discriminator import ProjectedDiscriminator
from .stylegan2 import ScalableStyleGAN2Discriminator, ScalableStyleGAN2Generator
from .wgan_gp import WGANGPDiscriminator, WGANGPGenerator

__all__ = [
    'ConvEncoder',
    'ConvStackDiscriminator',
    'ConvStackGenerator',
    'DCGANDiscriminator',
    'DCGANGenerator',
    'GLUGenerator',
    'MLPDiscriminator',
    'MLPGenerator',
    'PGGANGenerator',
    'ProjectedDiscriminator',
    'ScalableStyleGAN2Discriminator',
    'ScalableStyleGAN2Generator',
    'WGANGPDiscriminator',
    'WGANGPGenerator',
]
