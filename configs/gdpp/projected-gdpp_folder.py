# Projected GAN + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = '../_base_/setups/folder.py'

width = 32
model = dict(
    type='ProjectedGAN',
    noise_size=64,
    # In RGB order, GDPP can reuse the discriminator's pass of the frozen network.
    data_preprocessor=dict(type='BatchPreprocessor', output_channel_order='RGB', flip=False),
    generator=dict(
        type='GLUGenerator',
        size='${size}',
        width='${width}',
        out_channels='${channels}',
        num_clusters=16,
    ),
    discriminator=dict(
        type='ProjectedDiscriminator',
        features='resnet18.tv_in1k',
        width='${max(width, 32)}',
        input_size='${min(max(2 * max(size), 64), 256)}',
    ),
    ema_config=dict(type='AveragedGenerator'),
)
channels_last = True
train_dataloader = dict(batch_size=16)
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(
        optimizer=dict(
            type='Adam', lr='${1e-3 * (32 / width) ** 0.5}', betas=(0.0, 0.99), fused=True
        )
    ),
    discriminator=dict(optimizer=dict(type='Adam', lr=2e-4, betas=(0.0, 0.99), fused=True)),
)
# The ratio is lower than beside a pixel discriminator, because these critics are informative.
# The guidance applies with model.num_classes.
default_hooks = dict(
    gdpp=dict(type='GDPPHook', features='shared', pretrained=dict(ratio=3, class_guidance=2.5))
)
