# WGAN-GP baseline on the 2-D ring, for Table 1 of the GDPP paper.
_base_ = ['./gan_ring.py', '../../_base_/setups/wgangp_protocol.py']

model = dict(_base_.pop('wgangp_model'), loss_config=dict(gp_norm_mode='HWC', gp_loss_weight=0.1))
optim_wrapper = _base_.pop('wgangp_optim_wrapper')
# An iteration is one critic update, so the generator gets 25,000 updates.
train_cfg = dict(max_iters=125000, val_interval=12500)
