# LD-GAN with MMagic's WGAN-GP networks on cropped CelebA at 128x128.
# MMEngine rejects a hyphen in the first path component after `::`, hence `dcgan/../`.
_base_ = 'mmagic::dcgan/../wgan-gp/wgangp_GN_1xb64-160kiters_celeba-cropped-128x128.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
model = dict(type='LDGAN')
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
