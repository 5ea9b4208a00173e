# LD-GAN + GDPP on the 2-D ring.
# Uses the GDPP config's networks: those of ldgan_ring.py generate points between the modes.
_base_ = '../gdpp/mlp-gdpp_ring.py'

model = dict(type='LDGAN', head=dict(num_features=16, ridge=1.0))
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
baseline = None  # The base config's rates were searched without LD-GAN.
