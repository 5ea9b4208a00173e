"""Decide whether a run draws its classes equally often: ``train_cfg.class_balanced``."""

from mmagic.registry import MODELS
from mmengine import Config

from mmgdpp.datasets.base import AnyDataset, BatchDataset, get_labels
from mmgdpp.engine.loops import requires_mmengine_dataloader
from mmgdpp.models import BatchPreprocessor
from mmgdpp.utils.components import has_subclass_type
from mmgdpp.utils.nested import get_nested

_KEY = 'train_cfg.class_balanced'


def is_conditional(model_cfg: dict) -> bool:
    """Return whether the config is of one of mmgdpp's or MMagic's conditional models."""
    return bool(model_cfg.get('num_classes') or get_nested(model_cfg, 'generator.num_classes'))


def resolve_class_balancing(cfg: Config, dataset: AnyDataset, stored_config: dict | None) -> None:
    """Set ``train_cfg.class_balanced`` in place, if the config leaves it open.

    A conditional generator is asked for each class equally often, so by default the real batches
    match that. A resumed run keeps its sampling; one stored without the key was not balanced.

    Args:
        cfg: The resolved config.
        dataset: Its training dataset.
        stored_config: The config of the run that is resumed, or None for a new run.
    """
    if not cfg.get('train_cfg') or get_nested(cfg, _KEY) is not None:
        return
    if stored_config is not None:
        if (stored := get_nested(stored_config, _KEY)) is not None:
            cfg.train_cfg.class_balanced = stored
    elif is_conditional(cfg.model):
        cfg.train_cfg.class_balanced = _can_balance(cfg, dataset)


def _can_balance(cfg: Config, dataset: AnyDataset) -> bool:
    """Return False if the config has its own sample order, or the labels are unknown."""
    loader = cfg.train_dataloader
    if requires_mmengine_dataloader(loader) or not loader.sampler.get('shuffle', True):
        return False
    preprocessor = cfg.model.get('data_preprocessor')
    if isinstance(dataset, BatchDataset) and not has_subclass_type(
        preprocessor, MODELS, BatchPreprocessor
    ):
        return False
    return get_labels(dataset) is not None
