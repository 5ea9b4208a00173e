# MMagic's PGGAN at 32x32, with few enough channels for a CPU. Upstream uses width=128.
width = 8

model = dict(
    type='ProgressiveGrowingGAN',
    noise_size=128,
    data_preprocessor=dict(type='BatchPreprocessor'),
    generator=dict(
        type='PGGANGenerator',
        out_scale=32,
        base_channels='${64 * width}',
        max_channels='${4 * width}',
    ),
    discriminator=dict(
        type='PGGANDiscriminator',
        in_scale=32,
        base_channels='${64 * width}',
        max_channels='${4 * width}',
    ),
    # Thousands of images per scale, including fade-in. Scales above the image size are ignored.
    nkimgs_per_scale={
        '4': 8,
        '8': 16,
        '16': 24,
        '32': 32,
        '64': 32,
        '128': 32,
        '256': 32,
        '512': 32,
        '1024': 32,
    },
    transition_kimgs=8,
    interp_real=dict(mode='area'),
    ema_config=dict(type='AveragedGenerator'),
)
optim_wrapper = dict(
    constructor='PGGANOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=4e-3, betas=(0.0, 0.99), fused=True)),
    discriminator=dict(optimizer=dict(type='Adam', lr=4e-3, betas=(0.0, 0.99), fused=True)),
    lr_schedule=dict(generator=dict(), discriminator=dict()),
)
