# VAE + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = ['../_base_/models/vae.py', '../_base_/setups/folder.py']

model = dict(
    data_preprocessor=dict(flip=False),
    encoder=dict(input_scale='${size}', in_channels='${channels}'),
    generator=dict(
        output_scale='${size}', base_channels='${width * size // 8}', out_channels='${channels}'
    ),
)
# The ratio is lower than a GAN's, because the decoder must still reconstruct.
default_hooks = dict(
    gdpp=dict(
        type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k'], pretrained=dict(ratio=3)
    )
)
