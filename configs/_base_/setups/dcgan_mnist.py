# DCGAN on MNIST: the base of the GDPP and LD-GAN configs.
_base_ = ['../models/dcgan.py', '../data/mnist.py', '../runtime.py']

model = dict(noise_size=16, generator=dict(out_channels=1), discriminator=dict(in_channels=1))
