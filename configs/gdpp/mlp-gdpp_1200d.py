# MLP GAN + GDPP on the 1200-D mixture, with networks tuned for it.
_base_ = ['../_base_/setups/mlp_points.py', '../_base_/data/1200d.py']

model = dict(
    noise_size=4,
    generator=dict(out_features=1200, depth=4, skip=0),
    discriminator=dict(in_features=1200, input_gain=0.5, bias_gain=1),
)
optim_wrapper = dict(discriminator=dict(optimizer=dict(lr=3e-4)))
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_iters=6000, val_interval=1500)
# GDPP uses the input points as features. The discriminator's 64 hidden features span too few of
# the 1200 dimensions, and the samples drift in the remaining ones.
default_hooks = dict(gdpp=dict(type='GDPPHook', layer='hidden.0', max_features=1200))
