# MLP GAN baseline on the 2-D ring with poor initialization, for the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_ring-poor-init.py'

default_hooks = dict(gdpp=None)
