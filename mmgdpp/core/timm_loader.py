"""Create pretrained timm models, from published weights or a local file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from mmgdpp.core.downloads import fetch_hub_file, fetch_url
from mmgdpp.errors import InputError

if TYPE_CHECKING:  # Not at run time: the rest of the core requires only torch.
    from timm.models import PretrainedCfg


def find_pretrained_cfg(name: str) -> 'PretrainedCfg | None':
    """Look up a model in timm's registry, offline. Return None if it is not there."""
    import timm

    try:
        return timm.get_pretrained_cfg(name.removeprefix('timm/'))
    except RuntimeError:  # An unknown pretrained tag.
        return None


def load_timm_model(
    name: str, input_size: int | None = None, weights: str | Path | None = None, **options: Any
) -> Any:
    """Create a pretrained model. timm declares no interface that all of its models share.

    Args:
        name: A name in timm's registry, ``hf-hub:owner/name`` or ``local-dir:path``.
        input_size: The side of the input, for models that are built for one size.
        weights: A local file to use instead of the published weights. It must hold exactly the
            model's tensors, except that its classifier may have any number of classes, or none.
            Only tensors are read from it, so it cannot run code.
        **options: Further arguments of ``timm.create_model``.

    Raises:
        WeightsUnavailableError: If the weights are not cached and the download fails.
        InputError: If ``name`` is unknown, ``weights`` belongs to another network, or the model
            rejects ``input_size`` or ``options``.
    """
    import timm

    source, cfg = _resolve_name(name.removeprefix('timm/'))
    overlay = _read_local_weights(name, source, cfg, weights) if weights else _fetch_weights(cfg)
    if weights and not options.get('features_only'):
        options['num_classes'] = overlay['num_classes']
    if cfg.fixed_input_size and input_size:
        options['img_size'] = input_size
    try:
        return timm.create_model(source, True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # Constructors raise many exception types, including assertions.
        raise InputError(
            f'Cannot create the timm model {name!r} with {options} ({_format_cause(error)}).'
        ) from error


def _resolve_name(name: str) -> tuple[str, 'PretrainedCfg']:
    """Return a name that timm resolves without a network, and the model's settings."""
    import timm

    if cfg := find_pretrained_cfg(name):
        return name, cfg
    scheme, _, location = name.partition(':')
    if scheme.replace('_', '-') == 'hf-hub':
        directory, repository = fetch_hub_file(location, 'config.json').parent, location
    elif scheme == 'local-dir' and Path(location, 'config.json').is_file():
        directory, repository = Path(location), None
    else:
        raise InputError(f'Unknown timm model {name!r}. See timm.list_pretrained().')
    fields = timm.models._hub.load_model_config_from_path(directory)[0]
    return f'local-dir:{directory}', timm.models.PretrainedCfg(**fields, hf_hub_id=repository)


def _fetch_weights(cfg: 'PretrainedCfg') -> dict[str, Any]:
    """Return the overlay that makes timm read the published weights from a local file."""
    if cfg.hf_hub_id:
        filename = cfg.hf_hub_filename or 'pytorch_model.bin'
        preferred = filename.replace('pytorch_model.bin', 'model.safetensors')
        path = fetch_hub_file(cfg.hf_hub_id, *dict.fromkeys([preferred, filename]))
    elif cfg.url:
        path = fetch_url(str(cfg.url))
    else:
        return {}
    return {'source': '', 'file': str(path), 'custom_load': path.suffix == '.npz'}


def _read_local_weights(
    name: str, source: str, cfg: 'PretrainedCfg', weights: str | Path
) -> dict[str, Any]:
    """Return the overlay that makes timm read ``weights``, after checking that they fit."""
    import timm

    path = Path(weights).expanduser()
    if not path.is_file():
        raise InputError(f'Cannot load {name!r}: `weights` {path} is not a file.')
    try:
        classifier = cfg.classifier[0] if isinstance(cfg.classifier, tuple) else cfg.classifier
        class_count = len(timm.models.load_state_dict(str(path)).get(f'{classifier}.weight', ()))
        overlay = {'source': '', 'file': str(path), 'num_classes': class_count, 'label_offset': 0}
        # timm ignores missing and unexpected tensors unless it loads the complete model.
        with torch.random.fork_rng(devices=[]):
            timm.create_model(source, True, pretrained_cfg_overlay=overlay, num_classes=class_count)
    except Exception as error:  # Each deserializer has its own exception types.
        origin = f' of {cfg.hf_hub_id} on the Hugging Face Hub' if cfg.hf_hub_id else ''
        raise InputError(
            f'`weights` {path} is not a weights file of {name!r} ({_format_cause(error)}). '
            f'Pass the model.safetensors{origin}.'
        ) from error
    return overlay


def _format_cause(error: Exception) -> str:
    cause = ' '.join(f'{type(error).__name__}: {error}'.split())
    return cause if len(cause) <= 160 else f'{cause[:160]}...'
