# LD-GAN's Adam settings, for DCGAN's networks.
# MMEngine forbids `optim_wrapper` in two bases, so each config pops this dict into its own.
# With a larger beta2, Adam can saturate the output tanh of a generator without BatchNorm.
ldgan_optim_wrapper = dict(
    generator=dict(optimizer=dict(betas=(0.5, 0.9))),
    discriminator=dict(optimizer=dict(betas=(0.5, 0.9))),
)
