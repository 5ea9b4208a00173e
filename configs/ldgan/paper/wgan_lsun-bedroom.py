# WGAN with weight clipping on LSUN bedroom: the baseline for LD-GAN.
_base_ = './ldgan_lsun-bedroom.py'

model = dict(type='WGAN', discriminator_steps=5)
default_hooks = dict(balancing=None)
