# DCGAN on a directory of images: the base of the GDPP and LD-GAN configs.
_base_ = ['../models/dcgan.py', './folder.py']

channels = 3  # 1 for grayscale.
# Setting `size` (the image side length, a power of two) rescales its keys, and setting `width`
# also rescales the learning rates.
linked = dict(
    width=dict(
        inverse_sqrt_keys=[
            'optim_wrapper.generator.optimizer.lr',
            'optim_wrapper.discriminator.optimizer.lr',
        ]
    ),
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
            'model.generator.output_scale',
            'model.generator.base_channels',
            'model.discriminator.input_scale',
            *_base_.pop('dataset_size_keys'),
        ],
    ),
)

optim_wrapper = dict(generator=dict(optimizer=dict(lr=1e-3)))
model = dict(
    data_preprocessor=dict(flip=False),
    generator=dict(output_scale=_base_.size, base_channels=128, out_channels=channels),
    discriminator=dict(input_scale=_base_.size, in_channels=channels),
)
