"""The photograph tables of docs/results.md: ``*_folder.py`` configs, scored on DINOv2."""

from experiments import Experiment, Options, Table, override_length

DCGAN_CONFIG = 'gdpp/dcgan-gdpp_folder.py'
COLUMNS = {
    'DINOv2 distance': ('dinov2_98px-1000/fid', '.0f'),
    'Coverage': ('dinov2_98px-1000/coverage', '.2f'),
    'Recall': ('dinov2_98px-1000/recall', '.3f'),
    'Near copies': ('dinov2_98px-1000/near_copies', '.1%'),
    'Steps': ('steps', '.0f'),
    'Seconds': ('seconds', '.0f'),
}
TEST_METRIC: Options = {
    'type': 'FeatureMetrics',
    'features': 'dinov2',
    'fake_nums': 1000,
    'measures': ['fid', 'kid', 'coverage', 'recall', 'near_copies'],
}
# About 1,000 steps of DCGAN with GDPP at 32x32, on one CPU thread.
TRAINING_SECONDS = 150
# The baseline's settings, and a hook without options.
DEFAULT_HOOK_OPTIONS: Options = {
    'default_hooks.gdpp': {'_delete_': True, 'type': 'GDPPHook'},
    'optim_wrapper.generator.optimizer.lr': 5e-4,
}
CONDITIONAL: Options = {'model.num_classes': 'auto'}
# Reaches 32x32 at step 375.
SHORT_PGGAN_SCHEDULE: Options = {
    'model.nkimgs_per_scale': {'4': 1, '8': 2, '16': 3},
    'model.transition_kimgs': 1,
}


def override_photo_run(size: int) -> Options:
    """Set the image size, and score only the last step, on DINOv2."""
    return {
        'size': size,
        'train_cfg.val_interval': 10**9,
        'train_dataloader.num_workers': 0,
        'val_evaluator.metrics': [
            TEST_METRIC | {'fake_nums': 100, 'measures': ['fid', 'coverage']}
        ],
        'test_evaluator.metrics': [TEST_METRIC],
    }


def build_gdpp_rows(config: str, data: str, options: Options) -> dict[str, Experiment]:
    """Return the config's baseline, and the config as it is."""
    return {
        'No GDPP': Experiment(config, options, data, is_baseline=True),
        'GDPP': Experiment(config, options, data),
    }


def build_equal_time_table(
    config: str,
    options: Options | None = None,
    data: str = 'flowers64',
    seeds: tuple[int, ...] = (1,),
) -> Table:
    """Return ``config`` at 32x32 without and with GDPP, for ``TRAINING_SECONDS`` each."""
    rows = build_gdpp_rows(config, data, override_photo_run(32) | (options or {}))
    return Table(rows, COLUMNS, seeds, TRAINING_SECONDS)


def build_flowers_table() -> Table:
    """Return DCGAN's table, with a row for the paper's features at the baseline's learning rate."""
    table = build_equal_time_table(DCGAN_CONFIG, seeds=(1, 2, 3))
    options = override_photo_run(32) | {
        'default_hooks.gdpp.features': 'discriminator',
        'optim_wrapper.generator.optimizer.lr': 5e-4,
    }
    table.experiments['Discriminator features'] = Experiment(DCGAN_CONFIG, options, 'flowers64')
    return table


def build_augmentation_table(data: str) -> Table:
    """Return DCGAN's baseline without and with adaptive augmentation."""
    options = override_photo_run(32) | override_length(20_000)
    variants: dict[str, Options] = {
        'No augmentation': {},
        'Adaptive augmentation': {'default_hooks.augment.type': 'DiffAugmentHook'},
    }
    rows = {
        name: Experiment(DCGAN_CONFIG, options | overrides, data, is_baseline=True)
        for name, overrides in variants.items()
    }
    return Table(rows, COLUMNS, (1,))


def build_fine_tuning_table(start_data: str, start_step_count: int) -> Table:
    """Return a baseline of ``start_data``, fine-tuned on all flowers without and with GDPP."""
    options = override_photo_run(32)
    rows = build_gdpp_rows(DCGAN_CONFIG, 'flowers64', options)
    rows['Default hook'] = Experiment(DCGAN_CONFIG, options | DEFAULT_HOOK_OPTIONS, 'flowers64')
    rows['GDPP with labels'] = Experiment(DCGAN_CONFIG, options | CONDITIONAL, 'flowers64')
    start_options = options | override_length(start_step_count)
    start = Experiment(DCGAN_CONFIG, start_options, start_data, is_baseline=True)
    return Table(rows, COLUMNS, (1,), TRAINING_SECONDS, start)


PHOTO_TABLES = {
    'flowers': build_flowers_table(),
    'cifar10': build_equal_time_table(DCGAN_CONFIG, data='cifar10/train', seeds=(1, 2, 3)),
    'flowers-64': Table(
        build_gdpp_rows(DCGAN_CONFIG, 'flowers64', override_photo_run(64) | override_length(5000)),
        COLUMNS,
        (1,),
    ),
    'flowers-wgangp': build_equal_time_table('gdpp/wgangp-gdpp_folder.py'),
    'flowers-pggan': build_equal_time_table('gdpp/pggan-gdpp_folder.py', SHORT_PGGAN_SCHEDULE),
    'flowers-stylegan2': build_equal_time_table('gdpp/stylegan2-gdpp_folder.py', {'width': 8}),
    'flowers-vae': build_equal_time_table('gdpp/vae-gdpp_folder.py'),
    'flowers-ldgan': build_equal_time_table('ldgan/ldgan-gdpp_folder.py'),
    'repair': build_fine_tuning_table('flowers64_two', 12_000),
    'converged': build_fine_tuning_table('flowers64', 20_000),
    'augmentation-500': build_augmentation_table('flowers500'),
    'augmentation-full': build_augmentation_table('flowers64'),
}
