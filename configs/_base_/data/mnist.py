# MNIST. --data is the directory that contains MNIST/raw.
_base_ = './loaders.py'

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(type='MNISTImages', data_root='data', size=32)
)

val_evaluator = dict(
    metrics=[
        dict(type='ClassModes', fake_nums=10000, min_steps=100),
        dict(type='FeatureMetrics', features='classifier', fake_nums=5000, min_steps=100),
    ]
)
test_evaluator = dict(
    metrics=[
        *val_evaluator['metrics'],
        dict(type='FeatureMetrics', measures=['ndb'], fake_nums=10000),
    ]
)
