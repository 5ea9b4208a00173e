# 25 Gaussians with standard deviation 0.05 on {-4, -2, 0, 2, 4}².
_base_ = './ring.py'

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name='grid'))
