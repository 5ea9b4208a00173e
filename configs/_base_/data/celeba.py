# Aligned CelebA faces. --data is the directory that contains img_align_celeba.
_base_ = './loaders.py'

val_dataloader = test_dataloader = dict(
    batch_size=16, dataset=dict(type='CelebAImages', data_root='data', size=64)
)
train_dataloader = dict(val_dataloader, num_workers=4)
val_evaluator = test_evaluator = dict(metrics=[dict(type='SWD', fake_nums=16384, min_steps=100)])
