"""The config keys and values that cannot be read from a constructor's signature."""

from numbers import Real
from typing import Annotated, Any, Literal

from mmgdpp.core.constraints import (
    Constraint,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PowerOfTwoSize,
    Seed,
    is_in_range,
    require_integer,
)

# The valid keys of a dict, each with the annotation of its value.
Annotations = dict[str, Any]

STAGES = ('train', 'val', 'test')

# The top-level keys that MMEngine or mmgdpp reads. Each config adds its own settings.
TOP_LEVEL: Annotations = {
    'activation_checkpointing': str | list | None,
    'amp': bool | Literal['bf16', 'fp16'] | None,
    'auto_scale_lr': dict | None,
    'baseline': dict | None,
    'channels_last': bool | None,
    'compile': bool | dict | None,
    'cuda_graph': bool | None,
    'custom_hooks': list | None,
    'custom_imports': dict | None,
    'data_preprocessor': dict | None,
    'default_hooks': dict | None,
    'default_scope': str | None,
    'efficient_conv_bn_eval': str | list | None,
    'env_cfg': dict | None,
    'experiment_name': str | None,
    'launcher': str | None,
    'linked': dict | None,
    'load_from': str | None,
    'log_level': Literal['DEBUG', 'INFO', 'WARNING', 'ERROR', 'CRITICAL'] | NonNegativeInt,
    'log_processor': dict | None,
    'model': dict,
    'optim_wrapper': dict | None,
    'param_scheduler': dict | list | None,
    'randomness': dict | None,
    'resume': bool | None,
    'reuse_fakes': bool | None,
    'runner_type': str | None,
    'sync_bn': Literal['torch', 'mmcv'] | None,
    'visualizer': dict | None,
    'work_dir': str | None,
    **{f'{stage}_cfg': dict | None for stage in STAGES},
    **{f'{stage}_dataloader': dict | list | None for stage in STAGES},
    **{f'{stage}_evaluator': dict | list | None for stage in STAGES[1:]},
}

# Keys of MMEngine's Runner that GenerativeRunner does not read, and the reason.
IGNORED_KEYS = {
    'find_unused_parameters': 'gradients are averaged without a model wrapper',
    'model_wrapper_cfg': 'gradients are averaged without a model wrapper',
    'randomness.diff_rank_seed': "each rank's noise is always derived from one seed",
}

FIXED_SIZE_MESSAGE = (
    'This config has no setting called size, because its dataset has a fixed size. '
    'For another size, use one of the *_folder.py configs.'
)

# Dicts that no registered class receives, parents first.
SECTIONS: dict[str, Annotations] = {
    'auto_scale_lr': {'base_batch_size': PositiveInt, 'enable': bool},
    'custom_imports': {'allow_failed_imports': bool, 'imports': str | list | None},
    'env_cfg': {
        'cudnn_benchmark': bool | None,
        'dist_cfg': dict,
        'mp_cfg': dict,
        'resource_limit': int,
    },
    'env_cfg.dist_cfg': {
        'backend': str,
        **dict.fromkeys(
            """device_id group_name init_backend init_method pg_options port rank store timeout
            world_size""".split(),
            Any,
        ),
    },
    'env_cfg.mp_cfg': {'mp_start_method': str | None, 'opencv_num_threads': int},
    'randomness': {'deterministic': bool, 'diff_rank_seed': bool, 'seed': Seed | None},
}

# The keys that MMEngine adds to those of torch's DataLoader, or builds from a config.
DATALOADER: Annotations = {
    'batch_size': PositiveInt,
    'num_workers': NonNegativeInt,
    **dict.fromkeys(
        'batch_sampler collate_fn dataset num_batch_per_epoch sampler worker_init_fn'.split(), Any
    ),
}

# The dicts within an optimizer wrapper. An entry of ``custom_keys`` also takes optimizer options.
CLIP_GRAD: Annotations = {
    **dict.fromkeys(('clip_value', 'max_norm'), NonNegativeFloat),
    **dict.fromkeys(('error_if_nonfinite', 'foreach', 'norm_type'), Any),
    'type': Literal['norm', 'value'],
}
PARAMWISE: Annotations = {
    'bypass_duplicate': bool,
    'custom_keys': dict,
    **dict.fromkeys(
        """bias_decay_mult bias_lr_mult dcn_offset_lr_mult dwconv_decay_mult flat_decay_mult
        norm_decay_mult""".split(),
        NonNegativeFloat,
    ),
}
CUSTOM_KEY: Annotations = dict.fromkeys(('decay_mult', 'lr_mult'), NonNegativeFloat)

_NO_LABELS = 'the model passes this network no labels; model.num_classes makes a model conditional'

# Inherited options that must keep their defaults in mmgdpp's and MMagic's models, and the reason.
UNSUPPORTED_OPTIONS = {
    'PGGANDiscriminator': {
        'fused_convdown': "MMagic's unfused layers cannot be built",
        'label_size': _NO_LABELS,
    },
    'PGGANGenerator': {'label_size': _NO_LABELS},
    'ScalableStyleGAN2Generator': {'channel_multiplier': 'width sets the channel counts'},
    'StyleGAN2Discriminator': dict.fromkeys(('cond_mapping_channels', 'cond_size'), _NO_LABELS),
    'StyleGAN2Generator': dict.fromkeys(('cond_mapping_channels', 'cond_size'), _NO_LABELS),
    'VAE': dict.fromkeys(
        ('discriminator', 'discriminator_steps', 'generator_steps'),
        'a VAE has no discriminator, and makes one update per step',
    ),
}

# The keys of ``model.loss_config`` that each class reads. The other models read none.
LOSS_CONFIGS: dict[str, Annotations] = {
    'StyleGAN2': {
        'g_reg_interval': PositiveInt,
        'g_reg_use_apex_amp': bool,
        'g_reg_weight': NonNegativeFloat,
        'norm_mode': Literal['HWC', 'pixel'],
        'pl_batch_shrink': PositiveInt,
        'r1_interval': PositiveInt,
        'r1_loss_weight': NonNegativeFloat,
        'r1_use_apex_amp': bool,
        'scale_r1_loss': bool,
    },
    'WGANGP': {
        **dict.fromkeys(('gp_loss_weight', 'loss_weight'), NonNegativeFloat),
        **dict.fromkeys(('gp_norm_mode', 'norm_mode'), Literal['HWC', 'pixel']),
    },
}

# The names under which the manual and MMEngine put default hooks.
HOOK_NAMES = tuple(
    """augment balancing checkpoint constant_samples gdpp logger param_scheduler runtime_info
    sampler_seed snapshot timer""".split()
)

_PROBABILITY = Constraint('a number in [0, 1]', lambda v: is_in_range(v, Real, 0) and v <= 1)
_MOMENTUM = Constraint('a number in (0, 1)', lambda v: is_in_range(v, Real, 0, 1) and v > 0)
_BETAS = Constraint(
    'two numbers in [0, 1)',
    lambda v: isinstance(v, list | tuple) and [is_in_range(b, Real, 0, 1) for b in v] == [True] * 2,
)

# The ranges that upstream constructors do not declare, by the prefix of their module's name.
UPSTREAM_ANNOTATIONS: dict[str, Annotations] = {
    'mmagic.models': {
        **dict.fromkeys(
            """base_channels discriminator_steps generator_steps img_channels in_channel in_channels
            input_scale interval max_channels noise_size num_mlps out_channels
            output_scale style_channels""".split(),
            PositiveInt,
        ),
        **dict.fromkeys(('in_scale', 'in_size', 'out_scale', 'out_size'), PowerOfTwoSize),
        **dict.fromkeys(('default_style_mode', 'eval_style_mode'), Literal['mix', 'single']),
        **dict.fromkeys(('lr_mlp', 'transition_kimgs'), PositiveFloat),
        **dict.fromkeys(('mix_prob', 'w_avg_beta'), Annotated[float, _PROBABILITY]),
        'momentum': Annotated[float, _MOMENTUM],
        'output_channel_order': Literal['BGR', 'RGB'],
    },
    'mmagic.models.editors.dcgan.dcgan_generator': {'output_scale': PowerOfTwoSize},
    'mmengine.hooks': {'interval': PositiveInt},
    'mmengine.hooks.checkpoint_hook': dict.fromkeys(
        ('interval', 'max_keep_ckpts'), Annotated[int, require_integer(-1)]
    ),
    'mmengine.optim': {'accumulative_counts': PositiveInt},
    'mmengine.runner': {
        'max_iters': PositiveInt,
        'val_begin': NonNegativeInt,
        'val_interval': NonNegativeInt,
    },
    'torch.nn': {'negative_slope': NonNegativeFloat},
    'torch.optim': {
        'betas': Annotated[tuple, _BETAS],
        'lr': NonNegativeFloat,
        'weight_decay': NonNegativeFloat,
    },
}
