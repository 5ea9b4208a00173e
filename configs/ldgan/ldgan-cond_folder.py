# Conditional LD-GAN on a directory of images (--data), with one subdirectory per class.
# The paper's section 3.1, with its fixed 2:2 update ratio.
_base_ = '../_base_/setups/dcgan_folder.py'

model = dict(type='LDGAN', num_classes='auto', discriminator_steps=2, generator_steps=2)
