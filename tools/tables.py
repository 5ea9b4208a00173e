"""The tables of docs/results.md, for ``tools/reproduce.py``.

Settings were tuned on seeds from 100 up, which no table uses.
"""

from itertools import product
from typing import Any

from experiments import NO_GDPP, Experiment, Options, Table, override_length
from photo_tables import PHOTO_TABLES
from projected_tables import PROJECTED_TABLES
from upstream_tables import UPSTREAM_TABLES

PAPER_FORM = {'default_hooks.gdpp': {'form': 'paper'}}
VAE_CONFIG = 'gdpp/vae-gdpp_stacked-mnist.py'
ABLATIONS = ('determinant', 'magnitude', 'structure', 'unnormalized')
MIXTURE_HEAD_OPTIONS: Options = {'num_features': 16, 'ridge': 1.0}
DIGIT_METRICS = [{'type': 'FeatureMetrics', 'features': 'classifier', 'fake_nums': 1500}]

MIXTURE_COLUMNS = {
    'Modes': ('mixture/modes', '.1f'),
    'High quality, %': ('mixture/high_quality', '.1f'),
    'Spread / σ': ('mixture/spread', '.2f'),
    'KL': ('mixture/kl', '.3f'),
}
STACKED_MNIST_COLUMNS = {
    'Modes': ('classes/modes', '.0f'),
    'KL': ('classes/kl', '.3f'),
    'Confident': ('classes/confident', '.1%'),
}


def build_gdpp_variants(
    config: str, options: Options, data: str | None = None, suffix: str = ''
) -> dict[str, Experiment]:
    """Return the baseline, Eq. 4 as printed, and the default loss, on the same networks."""
    return {
        f'No GDPP{suffix}': Experiment(config, options, data, is_baseline=True),
        f'Eq. 4 as printed{suffix}': Experiment(config, options | PAPER_FORM, data),
        f'GDPP{suffix}': Experiment(config, options, data),
    }


def build_ldgan_variants(
    config: str, data: str | None = None, **head: float
) -> dict[str, Experiment]:
    """Return the GDPP variants, and LD-GAN without and with GDPP, on the config's networks."""
    ldgan = {
        'model': {'type': 'LDGAN', 'head': head},
        'default_hooks.balancing': {'type': 'DynamicBalancingHook'},
    }
    return build_gdpp_variants(config, {}, data) | {
        'LD-GAN': Experiment(config, ldgan | NO_GDPP, data),
        'LD-GAN + GDPP': Experiment(config, ldgan, data),
    }


def override_gdpp_hook(**options: Any) -> Options:
    """Replace the config's GDPP hook with one that has only these options."""
    return {'default_hooks.gdpp': {'_delete_': True, 'type': 'GDPPHook', **options}}


def build_short_grid_variants(options: Options, suffix: str = '') -> dict[str, Experiment]:
    """Return the GDPP variants of the grid config with ``options``, at a fifth of its length."""
    return build_gdpp_variants(
        'gdpp/mlp-gdpp_grid.py', override_length(5000, 2) | options, suffix=suffix
    )


def build_mixture_table(experiments: dict[str, Experiment]) -> Table:
    """Return a table of the mixture metrics over five seeds."""
    return Table(experiments, MIXTURE_COLUMNS, (1, 2, 3, 4, 5))


def build_paper_variants(data: str) -> dict[str, Experiment]:
    """Return the rows of the paper's Table 1, the default loss on its networks, and Table 2."""
    gdpp = f'gdpp/paper/gdpp_{data}.py'
    experiments = {
        'GAN': Experiment(f'gdpp/paper/gan_{data}.py'),
        'WGAN-GP': Experiment(f'gdpp/paper/wgangp_{data}.py'),
        'Eq. 4 as printed': Experiment(gdpp),
        'GDPP': Experiment(gdpp, override_gdpp_hook()),
    }
    experiments |= {
        form.title(): Experiment(gdpp, {'default_hooks.gdpp.form': form}) for form in ABLATIONS
    }
    return experiments


def build_stability_variants() -> dict[str, Experiment]:
    """Return LD-GAN and WGAN for each combination of normalization, optimizer and clipping."""
    optimizers: dict[str, list[Options]] = {
        'RMSProp': [{'type': 'RMSprop', 'lr': lr} for lr in (1.5e-3, 3e-4)],
        'Adam': [{'type': 'Adam', 'lr': lr, 'betas': (0.5, 0.9)} for lr in (2e-3, 5e-4)],
    }
    metrics = [
        {'type': 'ClassModes', 'fake_nums': 2000},
        {'type': 'FeatureMetrics', 'features': 'classifier', 'measures': ['fid']},
    ]
    experiments = {}
    for norm, optimizer, clip in product(('BatchNorm', 'no norm'), optimizers, (None, 0.03)):
        label = f'{norm}, {optimizer}, {"clipping" if clip else "no clipping"}'
        options: Options = {
            'model.clip': clip,
            'val_evaluator.metrics': metrics,
            'default_hooks.snapshot': {'interval': 10**6, 'num_samples': 200},
        }
        for network, settings in zip(
            ('generator', 'discriminator'), optimizers[optimizer], strict=True
        ):
            options[f'optim_wrapper.{network}.optimizer'] = {'_delete_': True, **settings}
            if norm == 'no norm':
                options[f'model.{network}.default_norm_cfg'] = None
        variants: dict[str, Options] = {'LD-GAN': {}}
        if not clip and (norm, optimizer) in (('BatchNorm', 'RMSProp'), ('no norm', 'Adam')):
            variants['LD-GAN, no balancing'] = {'default_hooks.balancing': None}
        for name, overrides in variants.items():
            experiments[f'{label}: {name}'] = Experiment(
                'ldgan/ldgan_mnist.py', options | overrides, ''
            )
        experiments[f'{label}: WGAN'] = Experiment('ldgan/paper/wgan_mnist.py', options, '')
    return experiments


TABLES = {
    'ldgan-conditional': Table(
        {
            'LD-GAN': Experiment('ldgan/ldgan-cond_mnist.py', data=''),
            'AC-WGAN': Experiment('ldgan/paper/acwgan_mnist.py', data=''),
        },
        {
            'Label agrees': ('classes/label_accuracy', '.1%'),
            'Feature distance': ('classifier-5000/fid', '.1f'),
            'Recall': ('classifier-5000/recall', '.2f'),
            'Coverage': ('classifier-5000/coverage', '.2f'),
            'Steps': ('steps', '.0f'),
        },
        max_seconds=120,
    ),
    'ldgan-stability': Table(
        build_stability_variants(),
        {
            'Confident': ('classes/confident', '.0%'),
            'Classes': ('classes/modes', '.1f'),
            'Feature distance': ('classifier-2000/fid', '.0f'),
        },
    ),
    'digit-features': Table(
        {
            name: Experiment(
                'gdpp/dcgan-gdpp_digits.py',
                {'val_evaluator.metrics': DIGIT_METRICS, 'train_cfg.val_interval': 10**9}
                | override_gdpp_hook(features=features),
            )
            for name, features in (('Own', 'discriminator'), ('Pretrained', 'resnet18.tv_in1k'))
        },
        {
            'Feature distance': ('classifier-1500/fid', '.1f'),
            'Coverage': ('classifier-1500/coverage', '.2f'),
            'Recall': ('classifier-1500/recall', '.2f'),
            'Steps': ('steps', '.0f'),
        },
        (1,),
        max_seconds=90,
    ),
    'stacked-mnist': Table(
        build_ldgan_variants('gdpp/dcgan-gdpp_stacked-mnist.py', ''), STACKED_MNIST_COLUMNS
    ),
    'stacked-mnist-wide': Table(
        build_gdpp_variants('gdpp/dcgan-gdpp_stacked-mnist-wide.py', {}, ''), STACKED_MNIST_COLUMNS
    ),
    'vae': Table(
        build_gdpp_variants(VAE_CONFIG, override_length(2000) | {'width': 16}, '')
        | {
            name: Experiment(
                VAE_CONFIG,
                override_length(2000) | {'width': 16} | override_gdpp_hook(**options),
                '',
            )
            for name, options in {
                'GDPP on prior samples': {'fakes': 'prior'},
                "GDPP on the encoder's features": {'layer': 'output_layer'},
            }.items()
        },
        STACKED_MNIST_COLUMNS,
    ),
    **PHOTO_TABLES,
    **PROJECTED_TABLES,
    **UPSTREAM_TABLES,
    'grid': build_mixture_table(
        build_ldgan_variants('gdpp/mlp-gdpp_grid.py', **MIXTURE_HEAD_OPTIONS)
    ),
    'grid-activations': build_mixture_table(
        build_short_grid_variants({'model.discriminator.activation': 'tanh'}, ', tanh')
        | build_short_grid_variants(
            {'model.discriminator.activation': 'leaky_relu'}, ', leaky ReLU'
        )
    ),
    'paper-ring': build_mixture_table(build_paper_variants('ring')),
    'paper-grid': build_mixture_table(build_paper_variants('grid')),
}
