"""The tables of the projected model, without and with labels."""

from experiments import Experiment, Table
from photo_tables import COLUMNS, CONDITIONAL, DCGAN_CONFIG, build_gdpp_rows, override_photo_run

PROJECTED_CONFIG = 'gdpp/projected-gdpp_folder-cpu.py'


def _build_class_columns(rarest_class: str) -> dict[str, tuple[str, str]]:
    names = {
        'Label accuracy': 'label_accuracy',
        'Of real images': 'label_accuracy_real',
        'Of the rarest class': f'label_accuracy/{rarest_class}',
        'Synthetic training accuracy': 'synthetic_train_accuracy',
    }
    return COLUMNS | {title: (f'dinov2_98px-1000/{name}', '.2f') for title, name in names.items()}


def _build_64_pixel_table() -> Table:
    options, data = override_photo_run(64), 'flowers64'
    rows = {
        'DCGAN': Experiment(DCGAN_CONFIG, options, data),
        'Projected': Experiment(PROJECTED_CONFIG, options, data),
        'Conditional': Experiment(PROJECTED_CONFIG, options | CONDITIONAL, data),
    }
    return Table(rows, _build_class_columns('daisy'), (1,), max_seconds=600)


def _build_long_tailed_table(data: str, balanced_data: str, rarest_class: str) -> Table:
    """Return label projection without and with GDPP, scored on the balanced data."""
    options = override_photo_run(32) | CONDITIONAL
    rows = {
        name: Experiment(PROJECTED_CONFIG, options, data, name == 'No GDPP', balanced_data)
        for name in ('No GDPP', 'GDPP')
    }
    return Table(rows, _build_class_columns(rarest_class), (1,), max_seconds=240)


def _build_conditional_table() -> Table:
    options = override_photo_run(32) | CONDITIONAL
    options |= {'width': 8, 'optim_wrapper.generator.optimizer.lr': 0.01}
    options['default_hooks.gdpp.pretrained.class_guidance'] = 3
    rows = {
        'LD-GAN': Experiment('ldgan/ldgan-cond_folder.py', override_photo_run(64), 'flowers64'),
        'StyleGAN2': Experiment('gdpp/stylegan2-gdpp_folder.py', options, 'flowers64'),
    }
    return Table(rows, _build_class_columns('daisy'), (1,), max_seconds=480)


PROJECTED_TABLES = {
    'projected-64': _build_64_pixel_table(),
    'projected-128': Table(
        build_gdpp_rows(PROJECTED_CONFIG, 'flowers128', override_photo_run(128)),
        COLUMNS,
        (1,),
        max_seconds=360,
    ),
    'projected-200': Table(
        {'GDPP': Experiment(PROJECTED_CONFIG, override_photo_run(32), 'flowers200')},
        COLUMNS,
        (1,),
        max_seconds=240,
    ),
    'long-tailed-flowers': _build_long_tailed_table('flowers64_lt', 'flowers64', 'tulips'),
    'long-tailed-cifar10': _build_long_tailed_table('cifar10_lt', 'cifar10/train', 'truck'),
    'conditional': _build_conditional_table(),
}
