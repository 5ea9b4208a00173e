# VAE + GDPP (Eq. 4) on Stacked MNIST, for Table 3 of the GDPP paper.
_base_ = '../vae-gdpp_stacked-mnist.py'

width = 64
default_hooks = dict(gdpp=dict(form='paper', weight=1, layer='output_layer'))
