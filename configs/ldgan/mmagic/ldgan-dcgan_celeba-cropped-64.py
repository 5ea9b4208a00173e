# LD-GAN with MMagic's DCGAN networks on cropped CelebA at 64x64.
_base_ = 'mmagic::dcgan/dcgan_1xb128-300kiters_celeba-cropped-64.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
model = dict(type='LDGAN')
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
