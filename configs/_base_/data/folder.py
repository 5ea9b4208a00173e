# A directory of images, given by --data.
_base_ = './photo_metrics.py'

val_dataloader = test_dataloader = dict(
    dataset=dict(type='ImageFolder', data_root=None, size=64, channels=3)
)
train_dataloader = dict(val_dataloader, num_workers=2)

test_evaluator = dict(
    metrics=[
        *_base_.test_evaluator.metrics,
        dict(type='SWD', fake_nums=2048),
        dict(type='MS_SSIM', fake_nums=2000),
    ]
)
