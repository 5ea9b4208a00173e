# Eight Gaussians with standard deviation 0.01 on the unit circle.
_base_ = './loaders.py'

train_dataloader = val_dataloader = test_dataloader = dict(
    batch_size=256, dataset=dict(type='GaussianMixture', name='ring')
)
val_evaluator = test_evaluator = dict(metrics=[dict(type='MixtureModes')])
