# WGAN-GP baseline on CIFAR-10, for Table 3 of the GDPP paper.
_base_ = ['./gan_cifar10.py', '../../_base_/setups/wgangp_protocol.py']

model = dict(_base_.pop('wgangp_model'), discriminator=dict(default_norm_cfg=None))
optim_wrapper = _base_.pop('wgangp_optim_wrapper')
# An iteration is one critic update, so the generator gets 100,000 updates.
train_cfg = dict(max_iters=500000, val_interval=50000)
