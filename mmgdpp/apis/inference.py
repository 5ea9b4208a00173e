"""Load a trained model from a checkpoint."""

from pathlib import Path

import torch
from mmagic.registry import MODELS
from mmengine import Config, DefaultScope
from mmengine.device import get_device
from torch import nn

from mmgdpp.apis.stored_config import apply_stored_model
from mmgdpp.utils.checkpoint import load_weights, read_checkpoint
from mmgdpp.utils.local_paths import find_dataset_roots
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.outputs import check_output_path


def load_model(checkpoint: str | Path, cfg: Config | None = None) -> nn.Module:
    """Build a checkpoint's model and load its weights.

    Args:
        checkpoint: A checkpoint file or URL.
        cfg: Required for custom model classes, and for MMagic's checkpoints, which store no
            usable config. Otherwise the model is built from the stored config.

    Returns:
        The model, on the default device and in evaluation mode. Its ``dataset_info`` describes
        the training data, if the checkpoint does, and its ``checkpoint_path`` is ``checkpoint``.

    Raises:
        InputError: If the checkpoint cannot be read, or its model cannot be built safely.
    """
    contents = read_checkpoint(checkpoint)
    cfg = apply_stored_model(cfg, contents, checkpoint)
    with DefaultScope.overwrite_default_scope('mmagic'):
        model = MODELS.build(cfg.model)
    load_weights(model, contents, checkpoint)
    if get_nested(contents, 'config.channels_last'):  # The format that it was trained in is faster.
        nn.Module.to(model, memory_format=torch.channels_last)
    stored_root = get_nested(contents, 'config.train_dataloader.dataset.data_root')
    model.dataset_info = contents.get('dataset', {'roots': [stored_root] if stored_root else []})
    model.checkpoint_path = Path(checkpoint).absolute()
    return model.to(get_device()).eval()


def check_model_output_path(model: nn.Module, out: str | Path) -> Path:
    """Return ``out`` as a path, with ``~`` expanded.

    Raises:
        InputError: If ``out`` is the model's checkpoint, or lies in its training data.
    """
    inputs = find_dataset_roots(getattr(model, 'dataset_info', {}), out)
    if checkpoint_path := getattr(model, 'checkpoint_path', None):
        inputs.append(checkpoint_path)
    check_output_path(out, inputs)
    return Path(out).expanduser()
