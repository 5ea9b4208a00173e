# LD-GAN with DCGAN's nets, on handwritten digits.
_base_ = '../_base_/setups/dcgan_digits.py'

model = dict(type='LDGAN')
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
