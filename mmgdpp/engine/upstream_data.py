"""Check that the user's data fits one of MMagic's dataset classes, which check nothing."""

from mmagic.structures import DataSample
from mmengine import fileio
from torch import nn

from mmgdpp.datasets.base import find_size_error
from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import get_class_count
from mmgdpp.models.gans.progressive_gan import is_progressive

_REMEDY = 'For a plain directory of images, use one of the *_folder.py configs.'


def check_dataset_layout(dataset_cfg: dict) -> None:
    """Raise ``InputError`` if ``data_root`` lacks the files that the dataset class reads.

    MMagic's ``CIFAR10`` would otherwise download itself into that directory and train on that.
    """
    name = dataset_cfg.get('ann_file')
    if dataset_cfg['type'] == 'CIFAR10' and 'data_prefix' in dataset_cfg:
        name = f'{dataset_cfg["data_prefix"]}/cifar-10-batches-py'
    root = dataset_cfg.get('data_root')
    if name and root and not fileio.exists(path := fileio.join_path(root, name)):
        raise InputError(
            f"{path} does not exist: `data` must have the layout of the config's dataset, "
            f'{dataset_cfg["type"]}. {_REMEDY}'
        )


def find_batch_error(batch: dict, model: nn.Module) -> InputError | None:
    """Return the error for a batch with an image size or label that ``model`` cannot take."""
    items = [
        item
        for item in batch.get('data_samples', ())
        if isinstance(item, DataSample) and 'gt_img' in item
    ]
    if not items:
        return None
    side = None if is_progressive(model) else getattr(model.generator, 'out_size', None)
    if error := find_size_error(items, side if isinstance(side, int) else None):
        return error
    class_count = get_class_count(model)
    for item in items:
        if class_count and 'gt_label' in item:
            label = int(item.gt_label.label.max())
            if label >= class_count:
                return InputError(
                    f'{item.get("gt_path", "An image")} has label {label}, but model.num_classes '
                    f'is {class_count}. Correct the label or num_classes.'
                )
    return None
