# MLP GAN baseline on the 1200-D mixture, for Table 1 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_1200d.py'

default_hooks = dict(gdpp=None)
