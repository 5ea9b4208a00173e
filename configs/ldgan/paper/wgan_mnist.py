# WGAN with weight clipping on MNIST: the baseline for LD-GAN.
# Its iterations cost less than LD-GAN's, so `max_iters` is larger.
_base_ = '../../_base_/setups/dcgan_mnist.py'

model = dict(type='WGAN', clip=0.03, discriminator_steps=5)
optim_wrapper = dict(
    generator=dict(optimizer=dict(_delete_=True, type='RMSprop', lr=1.5e-3)),
    discriminator=dict(optimizer=dict(_delete_=True, type='RMSprop', lr=3e-4)),
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(max_iters=4500, val_interval=4500)
