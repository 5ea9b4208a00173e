# Projected GAN + GDPP on a directory of images (--data), with networks that a CPU can train.
_base_ = './projected-gdpp_folder.py'

width = 16
model = dict(discriminator=dict(stages=(1, 2, 3), input_size='${min(max(size, 64), 256)}'))
