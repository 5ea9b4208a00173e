# LD-GAN + GDPP on a directory of images (--data). The first run downloads ResNet-18.
_base_ = './ldgan_folder.py'

default_hooks = dict(gdpp=dict(type='GDPPHook', features=['discriminator', 'resnet18.tv_in1k']))
