# WGAN-GP + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = ['../_base_/models/wgangp.py', '../_base_/setups/folder.py']

model = dict(
    data_preprocessor=dict(flip=False),
    generator=dict(out_scale='${size}', out_channels='${channels}'),
    discriminator=dict(in_scale='${size}', in_channel='${channels}'),
)
train_dataloader = dict(batch_size=16)
default_hooks = dict(gdpp=dict(type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k']))
