# PGGAN + GDPP (Eq. 4) on CelebA at 64x64, for Table 5 of the GDPP paper.
# PGGAN's adversarial loss is WGAN-GP's.
_base_ = ['../../_base_/models/pggan.py', '../../_base_/data/celeba.py', '../../_base_/runtime.py']

width = 128
model = dict(
    noise_size=512,
    generator=dict(out_scale=64),
    discriminator=dict(in_scale=64),
    nkimgs_per_scale={'4': 64, '8': 128, '16': 128, '32': 128, '64': 192},
    transition_kimgs=64,
)
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=1e-3)), discriminator=dict(optimizer=dict(lr=1e-3))
)
param_scheduler = None
train_cfg = dict(max_iters=40000, val_interval=2000)
default_hooks = dict(gdpp=dict(type='GDPPHook', form='paper', weight=1, real_features='fresh'))
# Karras et al.'s crop: 128x128 around (89, 121).
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(crop='pggan'))
