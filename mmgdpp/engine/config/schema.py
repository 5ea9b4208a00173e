"""The config keys and values that cannot be read from a constructor's signature."""

import math
from collections.abc import Callable
from typing import Any

from mmgdpp.utils.signatures import Signature, get_kind

STAGES = ('train', 'val', 'test')


def build_signature(**kinds: type | tuple[type, ...]) -> Signature:
    """Return a signature with the given kinds of value for each key. ``()`` accepts any."""
    return Signature({k: frozenset(v if isinstance(v, tuple) else (v,)) for k, v in kinds.items()})


# The top-level keys that MMEngine or mmgdpp reads. Each config adds its own settings.
TOP_LEVEL = build_signature(
    activation_checkpointing=(str, list),
    amp=(bool, str),
    auto_scale_lr=dict,
    baseline=dict,
    channels_last=bool,
    compile=(bool, dict),
    cuda_graph=bool,
    custom_hooks=list,
    custom_imports=dict,
    data_preprocessor=dict,
    default_hooks=dict,
    default_scope=str,
    efficient_conv_bn_eval=(str, list),
    env_cfg=dict,
    experiment_name=str,
    launcher=str,
    linked=dict,
    load_from=str,
    log_level=(str, int),
    log_processor=dict,
    model=dict,
    model_wrapper_cfg=dict,
    optim_wrapper=dict,
    param_scheduler=(dict, list),
    randomness=dict,
    resume=bool,
    reuse_fakes=bool,
    runner_type=str,
    sync_bn=str,
    visualizer=dict,
    work_dir=str,
    **{f'{stage}_cfg': dict for stage in STAGES},
    **{f'{stage}_dataloader': (dict, list) for stage in STAGES},
    **{f'{stage}_evaluator': (dict, list) for stage in STAGES[1:]},
)

FIXED_SIZE_MESSAGE = (
    'This config has no setting called size, because its dataset has a fixed size. '
    'For another size, use one of the *_folder.py configs.'
)

# Top-level dicts that no registered class receives.
SECTIONS = {
    'auto_scale_lr': build_signature(base_batch_size=int, enable=bool),
    'custom_imports': build_signature(allow_failed_imports=bool, imports=(str, list)),
    'env_cfg': build_signature(
        cudnn_benchmark=bool, dist_cfg=dict, mp_cfg=dict, resource_limit=int
    ),
    'randomness': build_signature(deterministic=bool, diff_rank_seed=bool, seed=int),
}

# The names under which the manual and MMEngine put default hooks.
HOOK_NAMES = (
    'augment',
    'balancing',
    'checkpoint',
    'constant_samples',
    'gdpp',
    'logger',
    'param_scheduler',
    'runtime_info',
    'sampler_seed',
    'snapshot',
    'timer',
)


def _is_number(value: Any, low: float, high: float = math.inf) -> bool:
    return get_kind(value) in (int, float) and low <= value < high


def _is_integer(value: Any, low: float, high: float = math.inf) -> bool:
    return get_kind(value) is int and _is_number(value, low, high)


_POSITIVE_INTEGER_KEYS = """accumulative_counts base_channels batch_size depth discriminator_steps
    generator_steps in_channel in_channels in_features in_scale input_scale length max_channels
    max_iters noise_size num_features out_channels out_features out_scale output_scale
    width""".split()

# For keys that mean the same in every component: the requirement, and its test.
RANGES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(_POSITIVE_INTEGER_KEYS, ('an integer >= 1', lambda v: _is_integer(v, 1))),
    **dict.fromkeys(
        ('num_workers', 'val_begin', 'val_interval'),
        ('an integer >= 0', lambda value: _is_integer(value, 0)),
    ),
    **dict.fromkeys(
        ('cache_gb', 'lr', 'negative_slope', 'weight_decay'),
        ('a number >= 0', lambda value: _is_number(value, 0)),
    ),
    **dict.fromkeys(('interval', 'max_keep_ckpts'), ('an integer', lambda v: _is_integer(v, -1))),
    'betas': (
        'two numbers in [0, 1)',
        lambda v: get_kind(v) is list and len(v) == 2 and all(_is_number(b, 0, 1) for b in v),
    ),
    'log_level': (
        "'DEBUG', 'INFO', 'WARNING', 'ERROR' or 'CRITICAL'",
        lambda v: _is_integer(v, 0) or v in ('DEBUG', 'INFO', 'WARNING', 'ERROR', 'CRITICAL'),
    ),
    **dict.fromkeys(
        ('out_scale', 'output_scale'),
        ('a power of two >= 4', lambda v: _is_integer(v, 4) and v.bit_count() == 1),
    ),
    'seed': ('an integer in [0, 2**32)', lambda value: _is_integer(value, 0, 2**32)),
    'transition_kimgs': ('a number > 0', lambda value: _is_number(value, 0) and value > 0),
}

# Keys for which None is never valid.
REQUIRED_KEYS = frozenset(
    """batch_size betas dataset generator in_channel in_scale input_scale log_level max_iters mode
    model optimizer out_channels out_scale output_scale sampler type""".split()
)
