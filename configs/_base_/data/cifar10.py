# CIFAR-10. --data is the directory that contains cifar-10-batches-py.
_base_ = './photo_metrics.py'

train_dataloader = val_dataloader = dict(dataset=dict(type='CIFAR10Images', data_root='data'))
test_dataloader = dict(dataset=dict(val_dataloader['dataset'], train=False))

test_evaluator = dict(
    metrics=[
        *_base_.test_evaluator.metrics,
        dict(
            type='FeatureMetrics',
            features='inception_v3.tv_in1k',
            measures=['is', 'fid'],
            fake_nums=50000,
        ),
        dict(type='IvO'),
    ]
)
