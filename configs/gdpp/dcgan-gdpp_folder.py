# DCGAN + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = '../_base_/setups/dcgan_folder.py'

# The noise size and the learning rates below apply to this width, and follow it.
width = 32
linked = dict(
    width=dict(written_for=width, keys=[*_base_.linked.width['keys'], 'model.noise_size'])
)
model = dict(
    noise_size=width,
    generator=dict(base_channels=8 * width),
    discriminator=dict(base_channels=width),
)
train_dataloader = dict(batch_size=16)
# The pretrained term dominates the generator's gradient, and is stable at this high a rate.
optim_wrapper = dict(generator=dict(optimizer=dict(lr=5e-3, betas=(0.5, 0.99))))
default_hooks = dict(gdpp=dict(type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k']))
