# LD-GAN + GDPP on handwritten digits.
_base_ = './ldgan_digits.py'

default_hooks = dict(gdpp=dict(type='GDPPHook'))
