"""The photograph tables of docs/results.md: ``*_folder.py`` configs, scored on DINOv2."""

from experiments import NO_GDPP, Experiment, Options, Table, override_length

DCGAN_CONFIG = 'gdpp/dcgan-gdpp_folder.py'
COLUMNS = {
    'DINOv2 distance': ('dinov2_98px-1000/fid', '.0f'),
    'Coverage': ('dinov2_98px-1000/coverage', '.2f'),
    'Recall': ('dinov2_98px-1000/recall', '.3f'),
    'Near copies': ('dinov2_98px-1000/near_copies', '.1%'),
    'Seconds': ('seconds', '.0f'),
}
# The config's optimizers are tuned for the pretrained term. These are the best ones without it.
ADVERSARIAL_OPTIMIZERS: Options = {
    'optim_wrapper.generator.optimizer.lr': 5e-4,
}
DCGAN_BASELINE = NO_GDPP | ADVERSARIAL_OPTIMIZERS
DISCRIMINATOR_FEATURES = ADVERSARIAL_OPTIMIZERS | {'default_hooks.gdpp.features': 'discriminator'}
# Reaches 32x32 at step 375 of 1,000.
SHORT_PGGAN_SCHEDULE: Options = {
    'model.nkimgs_per_scale': {'4': 1, '8': 2, '16': 3},
    'model.transition_kimgs': 1,
}


def override_photo_run(size: int, step_count: int) -> Options:
    """Set the image size and the run's length, and score the last step on DINOv2."""
    metric = {'type': 'FeatureMetrics', 'features': 'dinov2', 'measures': ['fid', 'coverage']}
    measures = ['fid', 'kid', 'coverage', 'recall', 'near_copies']
    return override_length(step_count) | {
        'size': size,
        'train_dataloader.num_workers': 0,
        'val_evaluator.metrics': [metric | {'fake_nums': 100}],
        'test_evaluator.metrics': [metric | {'fake_nums': 1000, 'measures': measures}],
    }


def build_photo_table(
    config: str,
    data: str,
    shared_options: Options,
    variants: dict[str, Options],
    seeds: tuple[int, ...] = (1,),
) -> Table:
    """Return a table with one row for each of ``variants``, which override ``shared_options``."""
    experiments = {
        name: Experiment(config, shared_options | overrides, data)
        for name, overrides in variants.items()
    }
    return Table(experiments, COLUMNS, seeds)


def build_gdpp_rows(baseline: Options, equal_time_steps: int) -> dict[str, Options]:
    """Return the baseline at equal steps and at equal time, and the config as it is.

    Args:
        baseline: The overrides of the rows without GDPP.
        equal_time_steps: The baseline's steps in the time of the GDPP row, on one CPU thread.
    """
    return {
        'No GDPP': baseline,
        'No GDPP, equal time': baseline | override_length(equal_time_steps),
        'GDPP': {},
    }


def build_dcgan_table(data: str, extra_rows: dict[str, Options]) -> Table:
    """Return DCGAN at 32x32 over three seeds."""
    rows = build_gdpp_rows(DCGAN_BASELINE, 4000) | extra_rows
    return build_photo_table(DCGAN_CONFIG, data, override_photo_run(32, 1000), rows, (1, 2, 3))


def build_model_table(config: str, equal_time_steps: int, options: Options | None = None) -> Table:
    """Return ``config`` on the flowers at 32x32, with its own learning rates in every row."""
    shared_options = override_photo_run(32, 1000) | (options or {})
    rows = build_gdpp_rows(NO_GDPP, equal_time_steps)
    return build_photo_table(config, 'flowers64', shared_options, rows)


def build_augmentation_table(data: str) -> Table:
    """Return the baseline without and with adaptive augmentation."""
    variants: dict[str, Options] = {
        'No augmentation': {},
        'Adaptive augmentation': {'default_hooks.augment.type': 'DiffAugmentHook'},
    }
    shared_options = override_photo_run(32, 20_000) | DCGAN_BASELINE
    return build_photo_table(DCGAN_CONFIG, data, shared_options, variants)


PHOTO_TABLES = {
    'flowers': build_dcgan_table('flowers64', {'Discriminator features': DISCRIMINATOR_FEATURES}),
    'cifar10': build_dcgan_table('cifar10/train', {}),
    'flowers-64': build_photo_table(
        DCGAN_CONFIG,
        'flowers64',
        override_photo_run(64, 5000) | {'default_hooks.snapshot.interval': 1000},
        {'No GDPP': DCGAN_BASELINE, 'GDPP': {}},
    ),
    'flowers-wgangp': build_model_table('gdpp/wgangp-gdpp_folder.py', 1700),
    'flowers-pggan': build_model_table('gdpp/pggan-gdpp_folder.py', 1700, SHORT_PGGAN_SCHEDULE),
    'flowers-stylegan2': build_model_table('gdpp/stylegan2-gdpp_folder.py', 1500, {'width': 8}),
    'flowers-vae': build_model_table('gdpp/vae-gdpp_folder.py', 5000),
    'flowers-ldgan': build_model_table('ldgan/ldgan-gdpp_folder.py', 8000),
    'augmentation-500': build_augmentation_table('flowers500'),
    'augmentation-full': build_augmentation_table('flowers64'),
}
