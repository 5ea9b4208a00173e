# Conditional LD-GAN on ten LSUN scenes at 80x80, with the networks of the paper's Table 1.
_base_ = './ldgan_lsun-bedroom.py'

model = dict(
    num_classes='auto',
    discriminator_steps=2,
    generator_steps=2,
    generator=dict(
        layers=[
            (5, 1, 512),
            (3, 2, 512),
            (3, 1, 512),
            (3, 2, 384),
            (3, 1, 384),
            (3, 2, 256),
            (3, 2, 128),
            (3, 1, 3),
        ]
    ),
    discriminator=dict(
        input_scale=80,
        layers=[(3, 2, 64), (3, 2, 128), (3, 2, 256), (3, 1, 256), (3, 2, 512), (3, 2, 512)],
    ),
)
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(
        size=80,
        scenes=[
            'bedroom',
            'bridge',
            'church_outdoor',
            'classroom',
            'conference_room',
            'dining_room',
            'kitchen',
            'living_room',
            'restaurant',
            'tower',
        ],
    )
)
default_hooks = dict(balancing=None)
