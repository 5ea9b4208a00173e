# MMagic's PGGAN + GDPP on cropped CelebA at 128x128.
_base_ = 'mmagic::pggan/pggan_8xb4-12Mimgs_celeba-cropped-128x128.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(gdpp=dict(type='GDPPHook'))
