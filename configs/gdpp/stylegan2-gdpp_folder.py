# StyleGAN2 + GDPP on a directory of images (--data). It needs no compiled operators.
_base_ = '../_base_/setups/folder.py'

# A quarter of the channel count. Upstream uses width=128. Equalized learning rates fit any width.
width = 16

model = dict(
    type='StyleGAN2',
    data_preprocessor=dict(type='BatchPreprocessor', flip=False),
    generator=dict(
        type='ScalableStyleGAN2Generator',
        width='${width}',
        out_size='${size}',
        out_channels='${channels}',
        style_channels='${4 * width}',
        num_mlps=2,
    ),
    discriminator=dict(
        type='ScalableStyleGAN2Discriminator',
        width='${width}',
        in_size='${size}',
        img_channels='${channels}',
    ),
    ema_config=dict(type='AveragedGenerator'),
    # The lazy regularizers' weights include their intervals: R1 has γ = 0.1, path length 2.
    loss_config=dict(
        r1_loss_weight=0.1 / 2 * 16,
        r1_interval=16,
        norm_mode='HWC',
        g_reg_interval=4,
        g_reg_weight=2 * 4,
    ),
)
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=2.5e-3, betas=(0.0, 0.99), fused=True)),
    discriminator=dict(optimizer=dict(type='Adam', lr=2.5e-3, betas=(0.0, 0.99), fused=True)),
)
train_dataloader = dict(batch_size=16)
default_hooks = dict(
    gdpp=dict(type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k']),
    augment=dict(type='DiffAugmentHook'),
)
