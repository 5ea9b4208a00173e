# DCGAN on Stacked MNIST: the base of the GDPP and LD-GAN configs.
_base_ = ['../models/dcgan.py', '../data/stacked-mnist.py', '../runtime.py']

model = dict(noise_size=32)
optim_wrapper = dict(discriminator=dict(optimizer=dict(lr=1e-3)))
train_cfg = dict(max_iters=15000, val_interval=2500)
