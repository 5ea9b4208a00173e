# VAE + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = ['../_base_/models/vae.py', '../_base_/setups/folder.py']

channels = 3  # 1 for grayscale.
# Setting `size` (the image side length, a power of two) rescales these keys.
linked = dict(
    channels=dict(
        written_for=channels,
        keys=[
            'model.generator.out_channels',
            'model.encoder.in_channels',
            *[f'{split}_dataloader.dataset.channels' for split in ('train', 'val', 'test')],
        ],
    ),
    size=dict(
        written_for=_base_.size,
        keys=[
            'model.generator.output_scale',
            'model.generator.base_channels',
            'model.encoder.input_scale',
            *_base_.pop('dataset_size_keys'),
        ],
    ),
)

model = dict(
    data_preprocessor=dict(flip=False),
    encoder=dict(input_scale=_base_.size, in_channels=channels),
    generator=dict(output_scale=_base_.size, base_channels=128, out_channels=channels),
)
# The ratio is lower than a GAN's, because the decoder must still reconstruct.
default_hooks = dict(
    gdpp=dict(
        type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k'], pretrained=dict(ratio=3)
    )
)
