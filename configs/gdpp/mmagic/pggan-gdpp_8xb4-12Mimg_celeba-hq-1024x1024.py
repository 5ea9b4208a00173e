# MMagic's PGGAN + GDPP on CelebA-HQ at 1024x1024.
_base_ = 'mmagic::pggan/pggan_8xb4-12Mimg_celeba-hq-1024x1024.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(gdpp=dict(type='GDPPHook'))
