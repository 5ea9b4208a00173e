# MMagic's DCGAN + GDPP on LSUN bedroom at 64x64.
_base_ = 'mmagic::dcgan/dcgan_1xb128-5epoches_lsun-bedroom-64x64.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(gdpp=dict(type='GDPPHook'))
