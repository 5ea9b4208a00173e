# A GAN of two MLPs for point data.
# A tanh generator produces fewer samples between the modes.
model = dict(
    type='DCGAN',
    noise_size=4,
    data_preprocessor=dict(type='PointPreprocessor'),
    generator=dict(type='MLPGenerator', depth=4, activation='tanh'),
    discriminator=dict(type='MLPDiscriminator'),
    ema_config=dict(type='AveragedGenerator'),
)
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=1e-3, betas=(0.5, 0.999), fused=True)),
    discriminator=dict(optimizer=dict(type='Adam', lr=1e-3, betas=(0.5, 0.999), fused=True)),
)
