# DCGAN + GDPP on handwritten digits; no download is required.
_base_ = '../_base_/setups/dcgan_digits.py'

default_hooks = dict(gdpp=dict(type='GDPPHook'))
# A second half with a decaying learning rate does not improve the digits' distance or coverage.
train_cfg = dict(max_iters=2000)
param_scheduler = None
# Only `mmgdpp test` trains the classifier that counts the generated classes.
val_evaluator = dict(metrics=[dict(type='FeatureMetrics', fake_nums=1500)])
