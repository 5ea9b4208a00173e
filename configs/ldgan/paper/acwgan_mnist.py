# WGAN with an auxiliary classifier on MNIST: the baseline for conditional LD-GAN.
# Its iterations cost less than LD-GAN's, so `max_iters` is larger.
_base_ = '../ldgan-cond_mnist.py'

model = dict(
    type='WGAN',
    clip=0.03,
    discriminator_steps=5,
    generator_steps=1,
    discriminator=dict(out_channels=11),
)
train_cfg = dict(max_iters=4500, val_interval=4500)
