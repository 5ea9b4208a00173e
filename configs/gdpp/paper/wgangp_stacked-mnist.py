# WGAN-GP baseline on Stacked MNIST, for Table 3 of the GDPP paper.
_base_ = ['./gan_stacked-mnist.py', '../../_base_/setups/wgangp_protocol.py']

model = dict(_base_.pop('wgangp_model'), discriminator=dict(default_norm_cfg=None))
optim_wrapper = _base_.pop('wgangp_optim_wrapper')
# An iteration is one critic update, so the generator gets 15,000 updates.
train_cfg = dict(max_iters=75000, val_interval=7500)
