# The dataloaders and evaluators to which each data config adds its dataset and metrics.
train_dataloader = dict(batch_size=64, sampler=dict(type='InfiniteSampler'))
val_dataloader = test_dataloader = dict(batch_size=64, sampler=dict(type='DefaultSampler'))
val_evaluator = test_evaluator = dict(type='Evaluator')
