# PGGAN + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = ['../_base_/models/pggan.py', '../_base_/setups/folder.py']

channels = 3  # 1 for grayscale.
# Setting `size` (the image side length, a power of two) rescales these keys.
linked = dict(
    channels=dict(
        written_for=channels,
        keys=[
            'model.generator.out_channels',
            'model.discriminator.in_channels',
            *[f'{split}_dataloader.dataset.channels' for split in ('train', 'val', 'test')],
        ],
    ),
    size=dict(
        written_for=_base_.size,
        keys=[
            'model.generator.out_scale',
            'model.discriminator.in_scale',
            *_base_.pop('dataset_size_keys'),
        ],
    ),
)

model = dict(
    data_preprocessor=dict(flip=False),
    generator=dict(out_scale=_base_.size, out_channels=channels),
    discriminator=dict(in_scale=_base_.size, in_channels=channels),
)
train_dataloader = dict(batch_size=16)
# 16,000 iterations of 16 images reach the final scale for any `size`.
train_cfg = dict(max_iters=16000, val_interval=4000)
default_hooks = dict(gdpp=dict(type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k']))
