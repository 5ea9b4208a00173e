"""Read and write checkpoints. They hold tensors and plain data, so loading one runs no code.

Version 1 is a ``torch.save`` dict with ``format_version``, ``config``, ``meta`` and
``state_dict``. Resuming also needs ``optimizer``, ``param_schedulers`` and ``best``.
"""

import pickle
import re
import shutil
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Mapping
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import torch
from torch import Tensor, nn

from mmgdpp.errors import InputError
from mmgdpp.utils.fileio import write_atomically

FORMAT_VERSION = 1
DOWNLOAD_TIMEOUT_SECONDS = 10.0  # The longest wait for a connection, or for further data.

# MMEngine's checkpoints pickle their log history with these globals, which load as stubs.
_LOG_HISTORY_GLOBALS = (
    'builtins.getattr',
    'mmengine.config.config.ConfigDict',
    'mmengine.logging.history_buffer.HistoryBuffer',
    'numpy._core.multiarray._reconstruct',
    'numpy._core.multiarray.scalar',
    'numpy.core.multiarray._reconstruct',
    'numpy.core.multiarray.scalar',
    'numpy.dtype',
    'numpy.ndarray',
)
# What DistributedDataParallel inserts in the keys of a model, or of one of its networks.
_WRAPPER_PREFIX = re.compile(r'^module\.|(?<=\.)module(\.|$)')
_LEARNED_TENSOR = re.compile(r'\.(weight|bias)\w*$')


class _UnpicklingStub:
    def __init__(self, *args: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def to_serializable(value: Any) -> Any:
    """Return a copy made of built-in types and CPU tensors. A class becomes its name."""
    if isinstance(value, Tensor):
        return value.detach().cpu()
    if isinstance(value, Counter):
        return value
    if isinstance(value, Mapping):
        return {key: to_serializable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(to_serializable, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, '__name__', str(value))


def write_checkpoint(checkpoint: dict, path: Path) -> None:
    """Write ``checkpoint`` to ``path`` atomically."""
    contents = to_serializable({'format_version': FORMAT_VERSION, **checkpoint})
    # Keeps the state dict's metadata, without which torch would migrate spectral norm weights.
    contents['state_dict'] = checkpoint['state_dict']
    with write_atomically(path) as file:
        try:
            torch.save(contents, file)
        except RuntimeError as error:  # torch wraps the OSError of a failed write.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def read_checkpoint(source: str | Path) -> dict:
    """Read a checkpoint of mmgdpp or MMagic, or a bare state dict, onto the CPU.

    Args:
        source: A file or an HTTP(S) URL. Downloads are cached in torch's hub directory.

    Returns:
        The checkpoint, which always has the key ``state_dict``.

    Raises:
        InputError: If it is missing, corrupt, of a later format, or would run code.
    """
    is_url = str(source).startswith(('http://', 'https://'))
    path = _download_checkpoint(str(source)) if is_url else Path(source)
    if not path.is_file():
        raise InputError(f'{source} is not a file. Give a checkpoint, such as WORK_DIR/final.pth.')
    with torch.serialization.safe_globals([(_UnpicklingStub, n) for n in _LOG_HISTORY_GLOBALS]):
        try:
            checkpoint = torch.load(path, map_location='cpu', weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError) as error:
            if isinstance(error, pickle.UnpicklingError) and zipfile.is_zipfile(path):
                _check_no_unsafe_globals(path, source)
            if is_url:
                path.unlink()
            raise InputError(f'{source} is corrupt or is not a checkpoint. Use another.') from error
    if not isinstance(checkpoint, dict):
        raise InputError(f'{source} is not a checkpoint: it holds a {type(checkpoint).__name__}.')
    if checkpoint.get('format_version', 0) > FORMAT_VERSION:
        raise InputError(
            f'{source} has format version {checkpoint["format_version"]}, and this release reads '
            f'up to {FORMAT_VERSION}. Upgrade mmgdpp.'
        )
    return checkpoint if 'state_dict' in checkpoint else {'state_dict': checkpoint}


def _download_checkpoint(url: str) -> Path:
    # torch.hub caches by base name, and every run writes final.pth.
    name = f'mmgdpp-{sha256(url.encode()).hexdigest()[:32]}.pth'
    path = Path(torch.hub.get_dir(), 'checkpoints', name)
    if not path.exists():
        try:
            with (
                urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response,
                write_atomically(path) as file,
            ):
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise InputError(f'Cannot download {url}: {error}. Check the URL.') from error
    return path


def _check_no_unsafe_globals(path: Path, source: str | Path) -> None:
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    except (pickle.UnpicklingError, RuntimeError, ValueError):
        return
    if names:
        raise InputError(
            f'{source} would run the Python object {min(names)}, so it was not loaded. '
            'If you trust the file, save its state_dict alone and load that.'
        ) from None


def load_weights(model: nn.Module, checkpoint: dict, source: str | Path) -> None:
    """Load a checkpoint's weights into ``model``, also if they were saved from several GPUs.

    The checkpoint may hold further networks, such as a discriminator, but no further layers.

    Args:
        model: The model to load into.
        checkpoint: The result of ``read_checkpoint``.
        source: The checkpoint's path, for the error message.

    Raises:
        InputError: If a tensor is missing, has another shape, or has no layer to belong to.
    """
    expected = model.state_dict()
    weights = remove_wrapper_prefixes(checkpoint['state_dict'], expected)
    problems = [
        f'{key} has shape {list(tensor.shape)}, expected {list(expected[key].shape)}'
        for key, tensor in weights.items()
        if isinstance(expected.get(key), Tensor) and tensor.shape != expected[key].shape
    ]
    if not problems:
        result = model.load_state_dict(weights, strict=False)
        networks = {name for name, _ in model.named_children()}
        problems += [f'{key} is missing' for key in result.missing_keys]
        problems += [
            f'the model has no {key}'
            for key in result.unexpected_keys
            if key.partition('.')[0] in networks and _LEARNED_TENSOR.search(key)
        ]
    if problems:
        others = f', and {len(problems) - 1} more tensors differ' if problems[1:] else ''
        raise InputError(
            f'{source} does not fit this config: {problems[0]}{others}. Use the networks, size '
            'and width that it was trained with; training writes its config to the work directory.'
        )


def remove_wrapper_prefixes(weights: Mapping, expected: Mapping) -> OrderedDict:
    """Return a copy of the state dict ``weights`` without the names of DDP's wrappers."""

    def rename_keys(values: Mapping, expected_keys: Mapping) -> OrderedDict:
        return OrderedDict(
            (key if key in expected_keys else _WRAPPER_PREFIX.sub('', key, 1).rstrip('.'), value)
            for key, value in values.items()
        )

    renamed = rename_keys(weights, expected)
    metadata = rename_keys(getattr(weights, '_metadata', {}), getattr(expected, '_metadata', {}))
    vars(renamed)['_metadata'] = metadata
    return renamed
