custom_imports = dict(imports=[
    'mmgdpp.plugin',
])
default_hooks = dict(
    checkpoint=dict(
        by_epoch=False, interval=1000, max_keep_ckpts=3,
        type='CheckpointHook'),
    gdpp=dict(type='GDPPHook'),
    logger=dict(interval=100, log_metric_by_epoch=False, type='LoggerHook'),
    snapshot=None)
default_scope = 'mmagic'
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend='nccl'))
launcher = 'none'
linked = dict(
    size=dict(
        keys=[
            'model.generator.out_scale',
            'model.discriminator.in_scale',
            'train_dataloader.dataset.size',
            'val_dataloader.dataset.size',
            'test_dataloader.dataset.size',
        ],
        written_for=16),
    width=dict(
        keys=[
            'model.generator.width',
            'model.discriminator.width',
        ],
        written_for=1))
log_level = 'ERROR'
log_processor = dict(by_epoch=False, type='LogProcessor')
model = dict(
    data_preprocessor=dict(flip=True, type='BatchPreprocessor'),
    discriminator=dict(
        conv_module_cfg=dict(norm_cfg=dict(type='GN')),
        in_channel=3,
        in_scale=16,
        type='WGANGPDiscriminator',
        width=1),
    discriminator_steps=2,
    ema_config=dict(type='AveragedGenerator'),
    generator=dict(
        conv_module_cfg=dict(bias=False),
        noise_size=8,
        out_scale=16,
        type='WGANGPGenerator',
        width=1),
    loss_config=dict(gp_loss_weight=10, gp_norm_mode='HWC'),
    noise_size=8,
    type='WGANGP')
model_wrapper_cfg = dict(
    find_unused_parameters=True, type='MMSeparateDistributedDataParallel')
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    discriminator=dict(
        optimizer=dict(betas=(
            0.5,
            0.9,
        ), fused=True, lr=0.001, type='Adam')),
    generator=dict(
        optimizer=dict(betas=(
            0.5,
            0.9,
        ), fused=True, lr=0.001, type='Adam')))
param_scheduler = dict(by_epoch=False, end=100, type='FinalDecayLR')
randomness = dict(diff_rank_seed=True, seed=0)
resume = False
runner_type = 'GenerativeRunner'
size = 16
test_cfg = dict(type='MultiTestLoop')
test_dataloader = dict(
    batch_size=64,
    dataset=dict(data_root='photos', size=16, type='ImageFolder'),
    sampler=dict(type='DefaultSampler'))
test_evaluator = dict(
    metrics=[
        dict(type='FeatureMetrics'),
        dict(fake_nums=2048, type='SWD'),
        dict(fake_nums=2000, type='MS_SSIM'),
    ],
    type='Evaluator')
train_cfg = dict(by_epoch=False, max_iters=60, val_interval=2500)
train_dataloader = dict(
    batch_size=8,
    dataset=dict(data_root='photos', size=16, type='ImageFolder'),
    num_workers=0,
    sampler=dict(type='InfiniteSampler'))
val_cfg = None
val_dataloader = None
val_evaluator = None
visualizer = None
width = 1
work_dir = 'wgangp'
