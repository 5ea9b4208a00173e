"""Adapt a checkpoint to a model with another number of classes."""

from mmagic.models.base_models import BaseGAN
from torch import Tensor

from mmgdpp.models.conditioning import get_class_count, get_generated_classes
from mmgdpp.utils.nested import get_nested


def adapt_class_count(model: BaseGAN, checkpoint: dict) -> list[str]:
    """Remove or resize, in place, the checkpoint's tensors whose size depends on the classes.

    A generator's first layer keeps its weights for the noise, and gets new ones for the label.
    Tensors that differ along several dimensions are left for ``load_weights`` to reject.

    Returns:
        The keys of the resized tensors. Removed ones show as missing when loading.
    """
    if not (get_class_count(model) or get_nested(checkpoint, 'config.model.num_classes')):
        return []
    weights, resized_keys = checkpoint['state_dict'], []
    for key, initial in model.state_dict().items():
        stored = weights.get(key)
        if not isinstance(stored, Tensor) or stored.ndim != initial.ndim:
            continue
        dims = [dim for dim in range(stored.ndim) if stored.shape[dim] != initial.shape[dim]]
        if len(dims) != 1:
            continue
        noise_size = model.noise_size - len(get_generated_classes(model))
        is_input_layer = key.startswith('generator') and initial.shape[dims[0]] == model.noise_size
        if is_input_layer and stored.shape[dims[0]] >= noise_size:
            weights[key] = initial.cpu().clone()
            weights[key].narrow(dims[0], 0, noise_size).copy_(stored.narrow(dims[0], 0, noise_size))
            resized_keys.append(key)
        else:
            del weights[key]
    return resized_keys
