# The resolved config of this run. Training overwrites this file.
channels = 3
channels_last = True
custom_imports = dict(imports=['mmgdpp.plugin'])
default_hooks = dict(
    runtime_info=dict(type='StepInfoHook'),
    timer=dict(type='EvaluationTimerHook'),
    sampler_seed=None,
    logger=dict(type='ProgressHook', interval=100, log_metric_by_epoch=False),
    param_scheduler=dict(type='ParamSchedulerHook'),
    snapshot=None,
    constant_samples=dict(type='ConstantSamplesHook'),
    checkpoint=dict(type='AtomicCheckpointHook', by_epoch=False, interval=1000, max_keep_ckpts=3),
    gdpp=dict(
        type='GDPPHook',
        features=['discriminator', dict(type='TinyFeatures', channels=3)],
        pretrained=dict(input_size=16),
    ),
    augment=dict(type='DiffAugmentHook', ramp_epochs=1, target=0),
)
default_scope = 'mmagic'
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend='nccl'))
linked = dict(
    width=dict(
        written_for=4,
        keys=['model.generator.base_channels', 'model.discriminator.base_channels'],
        inverse_sqrt_keys=[],
    ),
    channels=dict(
        written_for=3,
        keys=[
            'model.generator.out_channels',
            'model.discriminator.in_channels',
            'train_dataloader.dataset.channels',
            'val_dataloader.dataset.channels',
            'test_dataloader.dataset.channels',
        ],
    ),
    size=dict(
        written_for=16,
        keys=[
            'model.generator.output_scale',
            'model.generator.base_channels',
            'model.discriminator.input_scale',
            'train_dataloader.dataset.size',
            'val_dataloader.dataset.size',
            'test_dataloader.dataset.size',
        ],
    ),
)
log_level = 'ERROR'
log_processor = dict(type='LogProcessor', by_epoch=False)
model = dict(
    type='DCGAN',
    noise_size=8,
    data_preprocessor=dict(type='BatchPreprocessor', flip=True),
    generator=dict(
        type='DCGANGenerator',
        output_scale=16,
        base_channels=8,
        out_channels=3,
        noise_size=8,
    ),
    discriminator=dict(
        type='DCGANDiscriminator',
        input_scale=16,
        output_scale=4,
        out_channels=1,
        base_channels=4,
        default_act_cfg=dict(type='LeakyReLU', negative_slope=0.2),
        in_channels=3,
    ),
    ema_config=dict(type='AveragedGenerator'),
)
model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel', find_unused_parameters=True)
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(
        optimizer=dict(type='Adam', lr=0.001, betas=(0.5, 0.99), fused=True),
        type='GuardedOptimWrapper',
        loss_scale=False,
    ),
    discriminator=dict(
        optimizer=dict(type='Adam', lr=0.0005, betas=(0.5, 0.999), fused=True),
        type='GuardedOptimWrapper',
        loss_scale=False,
    ),
)
param_scheduler = None
randomness = dict(seed=0, diff_rank_seed=True)
reuse_fakes = True
runner_type = 'GenerativeRunner'
size = 16
test_cfg = dict(type='MultiTestLoop')
test_dataloader = dict(
    batch_size=64,
    sampler=dict(type='DefaultSampler'),
    dataset=dict(type='ImageFolder', data_root='photos', size=16, channels=3),
)
test_evaluator = dict(
    type='Evaluator',
    metrics=[
        dict(
            type='FeatureMetrics',
            features='dinov2',
            measures=['fid', 'kid', 'precision', 'recall', 'density', 'coverage', 'near_copies'],
            optional=True,
        ),
        dict(type='FeatureMetrics', features='pixels'),
        dict(type='SWD', fake_nums=2048),
        dict(type='MS_SSIM', fake_nums=2000),
    ],
)
train_cfg = dict(max_iters=20, val_interval=2500, type='ResumableLoop')
train_dataloader = dict(
    batch_size=8,
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(type='ImageFolder', data_root='photos', size=16, channels=3),
    num_workers=0,
)
val_cfg = None
val_dataloader = None
val_evaluator = None
visualizer = None
width = 4
work_dir = 'dcgan-pretrained'
