# MLP GAN + GDPP (Eq. 4) on the 2-D grid, for Table 1 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_ring.py'

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name='grid'))
