# DCGAN + GDPP on MNIST.
# The test metrics include the GDPP paper's NDB.
_base_ = '../_base_/setups/dcgan_mnist.py'

default_hooks = dict(gdpp=dict(type='GDPPHook'))
