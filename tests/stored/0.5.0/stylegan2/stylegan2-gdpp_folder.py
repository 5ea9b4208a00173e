# The resolved config of this run. Training overwrites this file.
channels = 3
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
    width=dict(written_for=1, keys=['model.generator.width', 'model.discriminator.width']),
    channels=dict(
        written_for=3,
        keys=[
            'model.generator.out_channels',
            'model.discriminator.img_channels',
            'train_dataloader.dataset.channels',
            'val_dataloader.dataset.channels',
            'test_dataloader.dataset.channels',
        ],
    ),
    size=dict(
        written_for=8,
        keys=[
            'model.generator.out_size',
            'model.discriminator.in_size',
            'train_dataloader.dataset.size',
            'val_dataloader.dataset.size',
            'test_dataloader.dataset.size',
        ],
    ),
)
log_level = 'ERROR'
log_processor = dict(type='LogProcessor', by_epoch=False)
model = dict(
    type='StyleGAN2',
    data_preprocessor=dict(type='BatchPreprocessor', flip=False),
    generator=dict(
        type='ScalableStyleGAN2Generator',
        width=1,
        out_size=8,
        out_channels=3,
        style_channels=8,
        num_mlps=2,
    ),
    discriminator=dict(type='ScalableStyleGAN2Discriminator', width=1, in_size=8, img_channels=3),
    ema_config=dict(type='AveragedGenerator'),
    loss_config=dict(
        r1_loss_weight=0.8,
        r1_interval=3,
        norm_mode='HWC',
        g_reg_interval=4,
        g_reg_weight=8,
    ),
)
model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel', find_unused_parameters=True)
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(
        optimizer=dict(type='Adam', lr=0.0025, betas=(0.0, 0.99), fused=True),
        type='GuardedOptimWrapper',
        loss_scale=False,
    ),
    discriminator=dict(
        optimizer=dict(type='Adam', lr=0.0025, betas=(0.0, 0.99), fused=True),
        type='GuardedOptimWrapper',
        loss_scale=False,
    ),
)
param_scheduler = None
randomness = dict(seed=0, diff_rank_seed=True)
runner_type = 'GenerativeRunner'
size = 8
test_cfg = dict(type='MultiTestLoop')
test_dataloader = dict(
    batch_size=64,
    sampler=dict(type='DefaultSampler'),
    dataset=dict(type='ImageFolder', data_root='photos', size=8, channels=3),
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
    batch_size=4,
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(type='ImageFolder', data_root='photos', size=8, channels=3),
    num_workers=0,
)
val_cfg = None
val_dataloader = None
val_evaluator = None
visualizer = None
width = 1
work_dir = 'stylegan2'
