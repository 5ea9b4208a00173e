# MLP GAN + GDPP (Eq. 4) on the 2-D ring, for Table 1 of the GDPP paper.
# The networks and the schedule follow the authors' protocol.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = ['../../_base_/models/mlp.py', '../../_base_/data/ring.py', '../../_base_/runtime.py']

model = dict(
    noise_size=256,
    generator=dict(depth=2, activation='tanh', orthogonal_gain=1.4),
    discriminator=dict(depth=2, activation='tanh', orthogonal_gain=1.4),
    ema_config=None,
)
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=1e-3)), discriminator=dict(optimizer=dict(lr=1e-4))
)
param_scheduler = None
train_dataloader = dict(batch_size=512)
train_cfg = dict(max_iters=25000, val_interval=2500)
default_hooks = dict(gdpp=dict(type='GDPPHook', form='paper', weight=1, real_features='fresh'))
