# MMagic's WGAN-GP + GDPP on LSUN bedroom at 128x128.
# MMEngine rejects a hyphen in the first path component after `::`, hence `dcgan/../`.
_base_ = 'mmagic::dcgan/../wgan-gp/wgangp_GN-GP-50_1xb64-160kiters_lsun-bedroom-128x128.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(gdpp=dict(type='GDPPHook'))
