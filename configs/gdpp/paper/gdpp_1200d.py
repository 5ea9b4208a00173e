# MLP GAN + GDPP (Eq. 4) on the 1200-D mixture, for Table 1 of the GDPP paper.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_ring.py'

model = dict(generator=dict(out_features=1200), discriminator=dict(in_features=1200))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name='1200d', length=50000))
