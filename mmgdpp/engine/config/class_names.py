"""Give a conditional model the class names of its dataset."""

from mmagic.registry import MODELS
from torch.utils.data import Dataset

from mmgdpp.datasets import BatchDataset
from mmgdpp.datasets.base import list_class_names
from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import name_generated_classes
from mmgdpp.models.gans.conditional_gan import OptionallyConditionalGAN
from mmgdpp.utils.components import has_subclass_type


def needs_class_names(model_cfg: dict) -> bool:
    """Return whether the config is of a conditional model that stores class names."""
    if model_cfg.get('num_classes') is None:
        return False
    return has_subclass_type(model_cfg, MODELS, OptionallyConditionalGAN)


def add_class_names(model_cfg: dict, dataset: Dataset) -> None:
    """Set a conditional model's ``num_classes`` and ``class_names`` from the dataset, in place.

    Raises:
        InputError: If the dataset has fewer than two classes, or not ``num_classes`` of them.
    """
    if not needs_class_names(model_cfg):
        return
    if isinstance(dataset, BatchDataset):
        names = list(dataset.get_class_names())
    else:
        names = list_class_names(dataset)
    if len(names) < 2:
        raise InputError(
            'model.num_classes is set, but the dataset has fewer than two classes. Put every '
            'image in a subdirectory named after its class, or use an unconditional config.'
        )
    if model_cfg['num_classes'] not in ('auto', len(names)):
        raise InputError(
            f'The dataset has labels 0 to {len(names) - 1}, but model.num_classes is '
            f"{model_cfg['num_classes']}. Set it to {len(names)} or 'auto'."
        )
    if model_cfg.get('generated_classes') and not model_cfg.get('class_names'):
        model_cfg['generated_classes'] = name_generated_classes(
            model_cfg['generated_classes'], names
        )
    model_cfg.update(num_classes=len(names), class_names=model_cfg.get('class_names') or names)
