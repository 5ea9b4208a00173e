# Conditional LD-GAN on MNIST.
# The paper's section 3.1, with its fixed 2:2 update ratio.
_base_ = '../_base_/setups/dcgan_mnist.py'

model = dict(
    type='LDGAN',
    num_classes=10,
    discriminator_steps=2,
    generator_steps=2,
    noise_size=32,
)
optim_wrapper = dict(
    generator=dict(optimizer=dict(_delete_=True, type='RMSprop', lr=2e-3)),
    discriminator=dict(optimizer=dict(_delete_=True, type='RMSprop', lr=1e-3)),
)
train_cfg = dict(max_iters=2500, val_interval=2500)
test_evaluator = dict(
    metrics=[
        dict(type='ClassModes', fake_nums=10000),
        dict(type='FeatureMetrics', features='classifier', fake_nums=5000),
        dict(type='LDAProbe'),
    ]
)
