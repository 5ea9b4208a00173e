# DCGAN on a directory of images: the base of the GDPP and LD-GAN configs.
_base_ = ['../models/dcgan.py', './folder.py']

model = dict(
    data_preprocessor=dict(flip=False),
    generator=dict(
        output_scale='${size}', base_channels='${width * size // 8}', out_channels='${channels}'
    ),
    discriminator=dict(input_scale='${size}', in_channels='${channels}'),
)
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr='${1e-3 * (16 / width) ** 0.5}')),
    discriminator=dict(optimizer=dict(lr='${5e-4 * (16 / width) ** 0.5}')),
)
