# LD-GAN with DCGAN's nets, on your own images.
_base_ = '../_base_/setups/dcgan_folder.py'

model = dict(type='LDGAN')
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
