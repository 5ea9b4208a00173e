# LD-GAN with DCGAN's networks on MNIST.
_base_ = ['../_base_/setups/dcgan_mnist.py', '../_base_/setups/ldgan_adam.py']

model = dict(type='LDGAN', head=dict(num_features=16))
optim_wrapper = _base_.pop('ldgan_optim_wrapper')
train_dataloader = dict(batch_size=32)
train_cfg = dict(max_iters=3000, val_interval=3000)
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
