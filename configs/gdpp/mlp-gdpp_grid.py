# MLP GAN + GDPP on the 2-D grid, with networks tuned for it.
_base_ = ['../_base_/setups/mlp_points.py', '../_base_/data/grid.py']

model = dict(discriminator=dict(input_gain=4))
default_hooks = dict(gdpp=dict(type='GDPPHook'))
