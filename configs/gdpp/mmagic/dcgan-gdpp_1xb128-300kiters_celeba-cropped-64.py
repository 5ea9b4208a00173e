# MMagic's DCGAN + GDPP on cropped CelebA at 64x64.
_base_ = 'mmagic::dcgan/dcgan_1xb128-300kiters_celeba-cropped-64.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(gdpp=dict(type='GDPPHook'))
