# DCGAN on handwritten digits: the base of the GDPP and LD-GAN configs.
_base_ = ['../models/dcgan.py', '../data/digits.py', '../runtime.py']

model = dict(noise_size=16, generator=dict(out_channels=1), discriminator=dict(in_channels=1))
train_cfg = dict(max_iters=4000, val_interval=2000)
