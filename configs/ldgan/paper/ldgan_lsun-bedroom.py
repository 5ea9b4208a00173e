# LD-GAN on LSUN bedroom at 64x64, with the networks of the paper's Table 1.
# Each layer is (kernel size, stride, channels).
_base_ = ['../../_base_/data/lsun.py', '../../_base_/runtime.py']

model = dict(
    type='LDGAN',
    noise_size=100,
    data_preprocessor=dict(type='BatchPreprocessor'),
    generator=dict(
        type='ConvStackGenerator',
        layers=[(4, 1, 1024), (4, 2, 512), (4, 2, 256), (4, 2, 128), (4, 2, 3)],
    ),
    discriminator=dict(
        type='ConvStackDiscriminator',
        input_scale=64,
        layers=[(4, 2, 64), (4, 2, 128), (4, 2, 256), (4, 2, 512)],
    ),
    ema_config=dict(type='AveragedGenerator'),
)
# The paper gives neither the learning rate nor the iteration count. This is WGAN's learning rate.
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='RMSprop', lr=5e-5)),
    discriminator=dict(optimizer=dict(type='RMSprop', lr=5e-5)),
)
train_cfg = dict(max_iters=200000, val_interval=10000)
default_hooks = dict(balancing=dict(type='DynamicBalancingHook'))
