# VAE + GDPP on Stacked MNIST, a dataset of Table 3 of the GDPP paper.
_base_ = ['../_base_/models/vae.py', '../_base_/data/stacked-mnist.py', '../_base_/runtime.py']

width = 24
model = dict(noise_size=32)
train_cfg = dict(max_iters=15000, val_interval=2500)
default_hooks = dict(gdpp=dict(type='GDPPHook'))
