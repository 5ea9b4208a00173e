"""The inputs of ``mmgdpp eval``: image files, arrays and exported generators."""

from collections.abc import Sequence
from pathlib import Path

from mmgdpp.errors import InputError

from .arrays import NumpySource
from .base import GeneratorSource, SampleSource
from .graphs import GraphSource
from .images import ImageSource

__all__ = ['GeneratorSource', 'GraphSource', 'SampleSource', 'open_files']


def open_files(path: Path, ignore_suffixes: Sequence[str] = ()) -> SampleSource:
    """Open a directory, a zip archive or a NumPy file.

    Raises:
        InputError: If ``path`` is none of these, or is invalid.
    """
    suffix = path.suffix.lower()
    if path.is_dir() or (path.is_file() and suffix == '.zip'):
        return ImageSource(path, ignore_suffixes)
    if path.is_file() and suffix in ('.npy', '.npz'):
        return NumpySource(path)
    problem = 'has an unsupported format' if path.exists() else 'does not exist'
    raise InputError(
        f'{path} {problem}. Pass a directory or a .zip archive of images, a .npy or .npz array '
        'or, for the generated samples, a .pth checkpoint or an exported .pt2 or .onnx generator.'
    )
