# MMagic's DCGAN + GDPP on MNIST at 64x64.
_base_ = 'mmagic::dcgan/dcgan_Glr4e-4_Dlr1e-4_1xb128-5kiters_mnist-64x64.py'

custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(gdpp=dict(type='GDPPHook'))
