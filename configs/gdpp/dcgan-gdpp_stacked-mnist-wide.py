# DCGAN + GDPP on Stacked MNIST, with twice the channels and half the iterations.
_base_ = 'dcgan-gdpp_stacked-mnist.py'

width = 32
model = dict(noise_size=64)
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=4e-3)), discriminator=dict(optimizer=dict(lr=1e-3))
)
train_cfg = dict(max_iters=5000, val_interval=1250)
