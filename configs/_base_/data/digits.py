# scikit-learn's handwritten digits; no download is required.
_base_ = './loaders.py'

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type='Digits', size=32))
val_evaluator = test_evaluator = dict(
    metrics=[dict(type='ClassModes', fake_nums=2000), dict(type='FeatureMetrics', fake_nums=1500)]
)
