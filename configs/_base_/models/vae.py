# A VAE at 32x32 whose decoder is MMagic's DCGAN generator.
width = 16

model = dict(
    type='VAE',
    noise_size=64,
    data_preprocessor=dict(type='BatchPreprocessor'),
    encoder=dict(type='ConvEncoder', input_scale=32, base_channels='${width}'),
    generator=dict(
        type='DCGANGenerator',
        output_scale=32,
        base_channels='${4 * width}',
        # With DCGAN's small initial weights, the decoder learns three identical channels.
        init_cfg=dict(type='Kaiming', layer='ConvTranspose2d'),
    ),
    ema_config=dict(type='AveragedGenerator'),
)
channels_last = True
optim_wrapper = dict(optimizer=dict(type='Adam', lr=2e-3, betas=(0.5, 0.99), fused=True))
