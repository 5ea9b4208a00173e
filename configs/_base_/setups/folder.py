# The data, runtime and settings that the *_folder.py configs share.
_base_ = ['../data/folder.py', '../runtime.py']

size = 64  # The image height and width.
channels = 3  # 1 for grayscale.
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(size='${size}', channels='${channels}')
)
