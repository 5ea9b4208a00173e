# The runner, hooks, logging and default schedule that the mmgdpp configs share.
default_scope = 'mmagic'
custom_imports = dict(imports=['mmgdpp.plugin'])
runner_type = 'GenerativeRunner'
randomness = dict(seed=0, diff_rank_seed=True)
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend='nccl'))
model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel', find_unused_parameters=True)

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=100, log_metric_by_epoch=False),
    snapshot=dict(type='SnapshotHook'),
    checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=1000, max_keep_ckpts=3),
)
log_processor = dict(type='LogProcessor', by_epoch=False)
visualizer = dict(
    type='Visualizer', vis_backends=[dict(type='VisBackend'), dict(type='TensorboardVisBackend')]
)

train_cfg = dict(by_epoch=False, max_iters=10000, val_interval=2500)
val_cfg = dict(type='MultiValLoop')
test_cfg = dict(type='MultiTestLoop')
param_scheduler = dict(type='FinalDecayLR', by_epoch=False)
