# VAE baseline on CIFAR-10, for Table 3 of the GDPP paper.
_base_ = './vae-gdpp_cifar10.py'

default_hooks = dict(gdpp=None)
