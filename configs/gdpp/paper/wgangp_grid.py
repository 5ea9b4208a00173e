# WGAN-GP baseline on the 2-D grid, for Table 1 of the GDPP paper.
_base_ = './wgangp_ring.py'

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name='grid'))
