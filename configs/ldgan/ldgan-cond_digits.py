# Conditional LD-GAN on handwritten digits.
# The paper's section 3.1, with its fixed 2:2 update ratio.
_base_ = '../_base_/setups/dcgan_digits.py'

model = dict(
    type='LDGAN',
    num_classes=10,
    discriminator_steps=2,
    generator_steps=2,
)
train_cfg = dict(max_iters=2500, val_interval=2500)
