# MLP GAN baseline on the 2-D ring, for Table 1 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_ring.py'

default_hooks = dict(gdpp=None)
