# LSUN. --data is the directory that contains the *_train_lmdb directories.
_base_ = './photo_metrics.py'

val_dataloader = test_dataloader = dict(
    dataset=dict(type='LSUNImages', data_root='data/lsun', scenes=['bedroom'], size=64)
)
train_dataloader = dict(val_dataloader, num_workers=4)
