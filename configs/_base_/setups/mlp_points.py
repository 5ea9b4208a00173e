# An MLP GAN for low-variance Gaussian mixtures: the base of the GDPP configs.
_base_ = ['../models/mlp.py', '../runtime.py']

model = dict(
    noise_size=6,
    generator=dict(width=64, depth=5, hidden_gain=1.5, skip=0.3),
    discriminator=dict(width=64, activation='silu', hidden_gain=1.5, bias_gain=8),
)
reuse_fakes = True
optim_wrapper = dict(discriminator=dict(optimizer=dict(lr=2e-3)))
train_cfg = dict(max_iters=25000, val_interval=2500)
default_hooks = dict(logger=dict(interval=500), checkpoint=dict(interval=5000))
