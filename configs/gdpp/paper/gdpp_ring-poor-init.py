# MLP GAN + GDPP (Eq. 4) on the 2-D ring with poor initialization, for the GDPP paper.
# The generator initially maps all noise to one point. The paper does not give `normal_std`.
# Departure: the generator's adversarial loss is non-saturating; the paper's Eq. 5 is saturating.
_base_ = './gdpp_ring.py'

model = dict(generator=dict(normal_std=0.001))
