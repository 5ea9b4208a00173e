# Conditional LD-GAN + GDPP on a directory of images (--data), with one subdirectory per class.
# The first run downloads ResNet-18.
_base_ = '../_base_/setups/dcgan_folder.py'

# The paper's section 3.1, with its fixed 2:2 update ratio.
model = dict(type='LDGAN', num_classes='auto', discriminator_steps=2, generator_steps=2)
# On photographs, the LDA alone does not make the samples follow their labels in a short run.
default_hooks = dict(gdpp=dict(type='GDPPHook', pretrained=dict(class_guidance=2.5)))
optim_wrapper = dict(generator=dict(optimizer=dict(lr='${4e-3 * (16 / width) ** 0.5}')))
# The overrides of `mmgdpp compare`'s variant without GDPP.
baseline = {'optim_wrapper.generator.optimizer.lr': '${1e-3 * (16 / width) ** 0.5}'}
