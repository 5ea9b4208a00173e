# MMagic's DCGAN at 32x32, with few enough channels for a CPU. Upstream uses width=128.
width = 16

model = dict(
    type='DCGAN',
    noise_size=100,
    data_preprocessor=dict(type='BatchPreprocessor'),
    generator=dict(type='DCGANGenerator', output_scale=32, base_channels='${4 * width}'),
    discriminator=dict(
        type='DCGANDiscriminator',
        input_scale=32,
        output_scale=4,
        out_channels=1,
        base_channels='${width}',
        default_act_cfg=dict(type='LeakyReLU', negative_slope=0.2),
    ),
    ema_config=dict(type='AveragedGenerator'),
)
channels_last = True
reuse_fakes = True
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=2e-3, betas=(0.5, 0.999), fused=True)),
    discriminator=dict(optimizer=dict(type='Adam', lr=5e-4, betas=(0.5, 0.999), fused=True)),
)
