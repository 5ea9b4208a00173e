# The resolved config of this run. Training overwrites this file.
channels = 3
channels_last = True
custom_imports = {'imports': ['mmgdpp.plugin']}
default_hooks = {'runtime_info': {'type': 'StepInfoHook'},
                 'timer': {'type': 'EvaluationTimerHook'},
                 'sampler_seed': None,
                 'logger': {'type': 'ProgressHook', 'interval': 100, 'log_metric_by_epoch': False},
                 'param_scheduler': {'type': 'ParamSchedulerHook'},
                 'snapshot': None,
                 'constant_samples': {'type': 'ConstantSamplesHook'},
                 'checkpoint': {'type': 'AtomicCheckpointHook',
                                'by_epoch': False,
                                'interval': 1000,
                                'max_keep_ckpts': 3},
                 'gdpp': {'type': 'GDPPHook', 'features': 'shared', 'pretrained': {'ratio': 3}}}
default_scope = 'mmagic'
env_cfg = {'cudnn_benchmark': True, 'dist_cfg': {'backend': 'nccl'}}
linked = {'train_dataloader.dataset.size': {'expression': 'size', 'value': 16},
          'train_dataloader.dataset.channels': {'expression': 'channels', 'value': 3},
          'test_dataloader.dataset.size': {'expression': 'size', 'value': 16},
          'test_dataloader.dataset.channels': {'expression': 'channels', 'value': 3},
          'model.generator.size': {'expression': 'size', 'value': 16},
          'model.generator.width': {'expression': 'width', 'value': 2},
          'model.generator.out_channels': {'expression': 'channels', 'value': 3},
          'optim_wrapper.generator.optimizer.lr': {'expression': '1e-3 * (32 / width) ** 0.5',
                                                   'value': 0.004}}
log_level = 'ERROR'
log_processor = {'type': 'LogProcessor', 'by_epoch': False}
model = {'type': 'ProjectedGAN',
         'noise_size': 8,
         'data_preprocessor': {'type': 'BatchPreprocessor',
                               'output_channel_order': 'RGB',
                               'flip': False},
         'generator': {'type': 'GLUGenerator', 'size': 16, 'width': 2, 'out_channels': 3},
         'discriminator': {'type': 'ProjectedDiscriminator',
                           'features': {'type': 'TinyFeatures'},
                           'width': 4,
                           'input_size': 16},
         'ema_config': {'type': 'AveragedGenerator'}}
optim_wrapper = {'constructor': 'MultiOptimWrapperConstructor',
                 'generator': {'optimizer': {'type': 'Adam',
                                             'lr': 0.004,
                                             'betas': (0.0, 0.99),
                                             'fused': True},
                               'type': 'GuardedOptimWrapper',
                               'loss_scale': False},
                 'discriminator': {'optimizer': {'type': 'Adam',
                                                 'lr': 0.0002,
                                                 'betas': (0.0, 0.99),
                                                 'fused': True},
                                   'type': 'GuardedOptimWrapper',
                                   'loss_scale': False}}
param_scheduler = None
randomness = {'seed': 0}
runner_type = 'GenerativeRunner'
size = 16
test_cfg = {'type': 'MultiTestLoop'}
test_dataloader = {'batch_size': 64,
                   'sampler': {'type': 'DefaultSampler'},
                   'dataset': {'type': 'ImageFolder',
                               'data_root': 'photos',
                               'size': 16,
                               'channels': 3}}
test_evaluator = {'type': 'Evaluator',
                  'metrics': [{'type': 'FeatureMetrics',
                               'features': 'dinov2',
                               'measures': ['fid',
                                            'kid',
                                            'precision',
                                            'recall',
                                            'density',
                                            'coverage',
                                            'near_copies'],
                               'optional': True},
                              {'type': 'FeatureMetrics', 'features': 'pixels'},
                              {'type': 'SWD', 'fake_nums': 2048},
                              {'type': 'MS_SSIM', 'fake_nums': 2000}]}
train_cfg = {'max_iters': 20, 'val_interval': 2500, 'type': 'ResumableLoop'}
train_dataloader = {'batch_size': 8,
                    'sampler': {'type': 'InfiniteSampler'},
                    'dataset': {'type': 'ImageFolder',
                                'data_root': 'photos',
                                'size': 16,
                                'channels': 3},
                    'num_workers': 0}
val_cfg = None
val_dataloader = None
val_evaluator = None
visualizer = None
width = 2
work_dir = 'run'
