# DCGAN + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = '../_base_/setups/dcgan_folder.py'

width = 32
model = dict(noise_size='${width}')
train_dataloader = dict(batch_size=16)
# The pretrained term dominates the generator's gradient, and is stable at this high a rate.
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr='${5e-3 * (32 / width) ** 0.5}', betas=(0.5, 0.99))),
    discriminator=dict(optimizer=dict(lr='${5e-4 * (32 / width) ** 0.5}')),
)
default_hooks = dict(
    gdpp=dict(
        type='GDPPHook',
        features=['discriminator', 'resnet18.tv_in1k'],
        pretrained=dict(class_guidance=3),  # It applies with model.num_classes.
    )
)
# The overrides of `mmgdpp compare`'s variant without GDPP: its best rate in a search.
baseline = {'optim_wrapper.generator.optimizer.lr': '${5e-4 * (32 / width) ** 0.5}'}
