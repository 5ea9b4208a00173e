# PGGAN + GDPP (Eq. 4) on CelebA at 128x128, for the GDPP paper.
_base_ = './gdpp_celeba64.py'

model = dict(
    generator=dict(out_scale=128),
    discriminator=dict(in_scale=128),
    nkimgs_per_scale={'4': 256, '8': 512, '16': 512, '32': 512, '64': 512, '128': 896},
    transition_kimgs=256,
)
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(size=128))
train_cfg = dict(max_iters=200000)
