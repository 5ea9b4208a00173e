# PGGAN (WGAN-GP loss) baseline on CelebA at 128x128, for the GDPP paper.
_base_ = './gdpp_celeba128.py'

default_hooks = dict(gdpp=None)
