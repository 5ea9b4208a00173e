# DCGAN + GDPP (Eq. 4) on Stacked MNIST, for Table 3 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = '../../_base_/setups/dcgan_stacked-mnist.py'

width = 64
default_hooks = dict(gdpp=dict(type='GDPPHook', form='paper', weight=1, real_features='fresh'))
