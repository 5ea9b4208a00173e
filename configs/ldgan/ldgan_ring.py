# LD-GAN on the 2-D ring.
_base_ = ['../_base_/models/mlp.py', '../_base_/data/ring.py', '../_base_/runtime.py']

model = dict(type='LDGAN', head=dict(num_features=16, ridge=1.0), discriminator=dict(input_gain=20))
train_dataloader = dict(batch_size=128)
train_cfg = dict(max_iters=12000, val_interval=2000)
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
