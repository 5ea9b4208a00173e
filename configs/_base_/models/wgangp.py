# MMagic's WGAN-GP at 32x32, with few enough channels for a CPU. Upstream uses width=64.
width = 8

model = dict(
    type='WGANGP',
    data_preprocessor=dict(type='BatchPreprocessor'),
    generator=dict(
        type='WGANGPGenerator',
        noise_size=128,
        out_scale=32,
        width='${width}',
        conv_module_cfg=dict(bias=False),
    ),
    discriminator=dict(
        type='WGANGPDiscriminator',
        in_channel=3,
        in_scale=32,
        width='${width}',
        # With upstream's normalization and this few critic channels, the generator collapses.
        conv_module_cfg=dict(norm_cfg=None),
    ),
    loss_config=dict(gp_norm_mode='HWC', gp_loss_weight=10),
    ema_config=dict(type='AveragedGenerator'),
)
channels_last = True
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=3e-4, betas=(0.0, 0.9), fused=True)),
    discriminator=dict(optimizer=dict(type='Adam', lr=1e-3, betas=(0.0, 0.9), fused=True)),
)
