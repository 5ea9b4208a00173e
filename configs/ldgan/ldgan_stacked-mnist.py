# LD-GAN with DCGAN's networks on Stacked MNIST.
_base_ = ['../_base_/setups/dcgan_stacked-mnist.py', '../_base_/setups/ldgan_adam.py']

model = dict(type='LDGAN')
optim_wrapper = _base_.pop('ldgan_optim_wrapper')
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
