# Ten 700-D Gaussians embedded in 1200 dimensions.
_base_ = './ring.py'

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name='1200d', length=50000))
