# WGAN with an auxiliary classifier on ten LSUN scenes: the baseline for conditional LD-GAN.
_base_ = './ldgan-cond_lsun.py'

model = dict(
    type='WGAN', discriminator_steps=5, generator_steps=1, discriminator=dict(out_channels=11)
)
