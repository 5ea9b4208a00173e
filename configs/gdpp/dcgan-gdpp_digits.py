# DCGAN + GDPP on handwritten digits; no download is required.
_base_ = '../_base_/setups/dcgan_digits.py'

default_hooks = dict(gdpp=dict(type='GDPPHook'))
