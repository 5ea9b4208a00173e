# WGAN-GP baseline on the 2-D ring with poor initialization, for the GDPP paper.
_base_ = './wgangp_ring.py'

model = dict(generator=dict(normal_std=0.001))
