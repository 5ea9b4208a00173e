# VAE baseline on Stacked MNIST, for Table 3 of the GDPP paper.
_base_ = './vae-gdpp_stacked-mnist.py'

default_hooks = dict(gdpp=None)
