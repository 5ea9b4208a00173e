# PGGAN + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = ['../_base_/models/pggan.py', '../_base_/setups/folder.py']

model = dict(
    data_preprocessor=dict(flip=False),
    generator=dict(out_scale='${size}', out_channels='${channels}'),
    discriminator=dict(in_scale='${size}', in_channels='${channels}'),
)
train_dataloader = dict(batch_size=16)
# 16,000 iterations of 16 images reach the final scale for any `size`.
train_cfg = dict(max_iters=16000, val_interval=4000)
default_hooks = dict(gdpp=dict(type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k']))
