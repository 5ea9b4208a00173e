_base_ = './gdpp_grid.py'

default_hooks = dict(gdpp=None)
