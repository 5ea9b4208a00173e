# MLP GAN + GDPP on the 2-D ring, with networks tuned for it.
_base_ = ['../_base_/setups/mlp_points.py', '../_base_/data/ring.py']

model = dict(
    noise_size=3, generator=dict(hidden_gain=2, skip=0.05), discriminator=dict(input_gain=10)
)
optim_wrapper = dict(generator=dict(optimizer=dict(lr=2e-3)))
train_cfg = dict(max_iters=12000, val_interval=2000)
default_hooks = dict(gdpp=dict(type='GDPPHook'))
# The overrides of `mmgdpp compare`'s variant without GDPP: its lowest KL in a search.
baseline = {f'optim_wrapper.{name}.optimizer.lr': 6e-4 for name in ('generator', 'discriminator')}
