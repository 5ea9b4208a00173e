_base_ = './gdpp_cifar10.py'

default_hooks = dict(gdpp=None)
