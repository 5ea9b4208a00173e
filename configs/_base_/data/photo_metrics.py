# The default metrics for photographs: DINOv2 features, which no training loss uses.
# Without the weights, `optional` skips them with a warning.
_base_ = './loaders.py'

val_evaluator = dict(
    metrics=[
        dict(
            type='FeatureMetrics',
            features='dinov2',
            measures=['fid', 'kid', 'recall', 'coverage'],
            fake_nums=500,
            optional=True,
            min_steps=500,
        )
    ]
)
test_evaluator = dict(
    metrics=[
        dict(
            type='FeatureMetrics',
            features='dinov2',
            measures=['fid', 'kid', 'precision', 'recall', 'density', 'coverage', 'near_copies'],
            optional=True,
        ),
        dict(type='FeatureMetrics', features='pixels'),
    ]
)
