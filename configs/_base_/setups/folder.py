# The data, runtime and `size` setting that the *_folder.py configs share.
_base_ = ['../data/folder.py', '../runtime.py']

# The image side length, a power of two. Setting it rescales the keys in `linked.size`.
size = 64
# MMEngine forbids `linked` in two bases, so each config pops this list into its own `linked`.
dataset_size_keys = [f'{split}_dataloader.dataset.size' for split in ('train', 'val', 'test')]
