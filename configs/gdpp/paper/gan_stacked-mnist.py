# DCGAN baseline on Stacked MNIST, for Table 3 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_stacked-mnist.py'

default_hooks = dict(gdpp=None)
