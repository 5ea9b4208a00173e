# WGAN-GP baseline on the 1200-D mixture, for Table 1 of the GDPP paper.
_base_ = './wgangp_ring.py'

model = dict(generator=dict(out_features=1200), discriminator=dict(in_features=1200))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name='1200d', length=50000))
