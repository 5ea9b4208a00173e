# PGGAN (WGAN-GP loss) baseline on CelebA at 64x64, for Table 5 of the GDPP paper.
_base_ = './gdpp_celeba64.py'

default_hooks = dict(gdpp=None)
