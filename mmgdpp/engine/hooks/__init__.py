"""Hooks registered in MMagic's ``HOOKS``."""

from .balancing_hook import DynamicBalancingHook
from .base import TrainingHook
from .checkpoint_hook import AtomicCheckpointHook
from .constant_samples_hook import ConstantSamplesHook
from .diff_augment_hook import DiffAugmentHook
from .gdpp_hook import GDPPHook
from .logger_hook import ProgressHook
from .runtime_info_hook import EvaluationTimerHook, StepInfoHook
from .snapshot_hook import SnapshotHook
from .step_hook import GeneratorTermHook

__all__ = [
    'AtomicCheckpointHook',
    'ConstantSamplesHook',
    'DiffAugmentHook',
    'DynamicBalancingHook',
    'EvaluationTimerHook',
    'GDPPHook',
    'GeneratorTermHook',
    'ProgressHook',
    'SnapshotHook',
    'StepInfoHook',
    'TrainingHook',
]
