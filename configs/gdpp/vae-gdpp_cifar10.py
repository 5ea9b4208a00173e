# VAE + GDPP on CIFAR-10, a dataset of Table 3 of the GDPP paper.
_base_ = ['../_base_/models/vae.py', '../_base_/data/cifar10.py', '../_base_/runtime.py']

train_cfg = dict(max_iters=100000, val_interval=10000)
default_hooks = dict(gdpp=dict(type='GDPPHook'))
