# The WGAN-GP baseline of the GDPP paper: five critic updates per generator update.
# MMEngine forbids a key in two bases, so each config pops these dicts into its own keys.
wgangp_model = dict(
    type='WGANGP', discriminator_steps=5, loss_config=dict(gp_norm_mode='HWC', gp_loss_weight=10)
)
wgangp_optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=1e-4, betas=(0.5, 0.9))),
    discriminator=dict(optimizer=dict(lr=1e-4, betas=(0.5, 0.9))),
)
