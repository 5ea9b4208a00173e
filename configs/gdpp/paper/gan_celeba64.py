# DCGAN baseline on CelebA at 64x64, for Table 5 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = ['../../_base_/models/dcgan.py', '../../_base_/data/celeba.py', '../../_base_/runtime.py']

width = 128
model = dict(
    generator=dict(output_scale=64, base_channels='${8 * width}'),
    discriminator=dict(input_scale=64),
)
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=2e-4)), discriminator=dict(optimizer=dict(lr=2e-4))
)
param_scheduler = None
train_cfg = dict(max_iters=40000, val_interval=2000)
# Karras et al.'s crop: 128x128 around (89, 121).
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(crop='pggan'))
