# DCGAN + GDPP on Stacked MNIST, a dataset of Table 3 of the GDPP paper.
_base_ = '../_base_/setups/dcgan_stacked-mnist.py'

model = dict(noise_size=24)
# These learning rates suit width=16, with or without GDPP. Lower them for a larger `width`.
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=8e-3)), discriminator=dict(optimizer=dict(lr=2e-3))
)
train_cfg = dict(max_iters=10000)
default_hooks = dict(gdpp=dict(type='GDPPHook'))
