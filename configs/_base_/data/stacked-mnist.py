# Stacked MNIST. --data is the directory that contains MNIST/raw.
_base_ = './loaders.py'

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(type='StackedMNIST', data_root='data', size=32)
)
val_evaluator = test_evaluator = dict(
    metrics=[dict(type='ClassModes', fake_nums=26000, min_steps=100)]
)
