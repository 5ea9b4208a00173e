# VAE + GDPP (Eq. 4) on CIFAR-10, for Table 3 of the GDPP paper.
_base_ = '../vae-gdpp_cifar10.py'

width = 64
default_hooks = dict(gdpp=dict(form='paper', weight=1, layer='output_layer'))
