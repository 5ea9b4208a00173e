# DCGAN + GDPP (Eq. 4) on CIFAR-10, for Table 3 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = '../dcgan-gdpp_cifar10.py'

width = 64
default_hooks = dict(gdpp=dict(form='paper', weight=1, real_features='fresh'))
