# LD-GAN with MMagic's PGGAN networks on cropped CelebA at 128x128.
_base_ = 'mmagic::pggan/pggan_8xb4-12Mimgs_celeba-cropped-128x128.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
model = dict(type='LDGAN')
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
