# Projected GAN + GDPP on a directory of images (--data), with networks that a CPU can train.
_base_ = './projected-gdpp_folder.py'

width = 16
model = dict(discriminator=dict(stages=(1, 2, 3), input_size='${min(max(size, 64), 256)}'))
# The overrides of `mmgdpp compare`'s variant without GDPP: its best rates in a search.
baseline = {
    'optim_wrapper.generator.optimizer.lr': '${5e-4 * (16 / width) ** 0.5}',
    'optim_wrapper.discriminator.optimizer.lr': 2e-3,
}
