# VAE + GDPP on handwritten digits; no download is required.
_base_ = ['../_base_/models/vae.py', '../_base_/data/digits.py', '../_base_/runtime.py']

model = dict(noise_size=8, encoder=dict(in_channels=1), generator=dict(out_channels=1))
train_cfg = dict(max_iters=3000, val_interval=1500)
default_hooks = dict(gdpp=dict(type='GDPPHook'))
