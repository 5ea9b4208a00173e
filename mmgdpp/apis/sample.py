"""Generate a model's samples, as tensors or files."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor, nn
from tqdm import tqdm

from mmgdpp.apis.inference import check_model_output_path
from mmgdpp.datasets.base import Batch
from mmgdpp.errors import InputError
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.directory_names import build_directory_names
from mmgdpp.utils.file_signatures import (
    IMAGE_SIGNATURE_FIELDS,
    NPY_SIGNATURE,
    SIGNATURE,
    has_signature,
)
from mmgdpp.utils.fileio import write_atomically
from mmgdpp.utils.outputs import check_output_file
from mmgdpp.visualization.plots import render_image_grid, render_scatter_plot

MAX_GRID_PIXELS = 100_000_000
_NPY_HEADER_BYTES = 192  # A multiple of 64, as the format requires.


def generate_samples(
    model: nn.Module,
    count: int,
    seed: int = 0,
    label: int | str | None = None,
    truncation: float = 1.0,
) -> Batch:
    """Generate the samples that ``sample`` writes, without writing a file.

    Args:
        model: A model, as from ``load_model``.
        count: The number of samples.
        seed: The seed of the noise.
        label: A class name or index, for a conditional model; by default sampled uniformly.
        truncation: From 0 to 1. Lower values give more typical and less diverse samples.

    Returns:
        ``samples`` and ``labels``, on the CPU. The samples are uint8 RGB or grayscale images
        ``[count, C, H, W]``, or float points ``[count, D]``. The labels are class indices
        ``[count]``, or None for an unconditional model.

    Raises:
        InputError: If an argument is invalid.
    """
    _check_count(count)
    return _collect_samples(Sampler(model, seed=seed, label=label, truncation=truncation), count)


def sample(
    model: nn.Module,
    count: int,
    out: str | Path,
    seed: int = 0,
    label: int | str | None = None,
    truncation: float = 1.0,
    overwrite: bool = False,
) -> int:
    """Generate samples and write them to ``out``.

    Args:
        model: A model, as from ``load_model``.
        count: The number of samples.
        out: A ``.png`` file for a grid or scatter plot, a directory for one PNG file per sample,
            or a ``.npy`` file for an array (uint8 ``[N, H, W, C]`` or float ``[N, D]``). An
            ``.npz`` file holds that array as ``samples``, with a conditional model's ``labels``
            and ``class_names``. For such a model without ``label``, a grid has one row and a
            directory one subdirectory per class, and ``count`` is rounded up to fill them equally.
        seed: The seed of the noise.
        label: A class name or index, for a conditional model.
        truncation: From 0 to 1. Lower values give more typical and less diverse samples.
        overwrite: Let ``out`` replace a file that mmgdpp did not write. For a directory, replace
            the samples that it holds.

    Returns:
        The number of samples written.

    Raises:
        InputError: If an argument is invalid, or ``out`` would destroy another file or add to
            the training data.
    """
    _check_count(count)
    path = check_model_output_path(model, out)
    suffix = '' if path.is_dir() else path.suffix.lower()
    write_file = {'.npy': _write_array, '.npz': _write_archive, '.png': _write_plot}.get(suffix)
    if not write_file and (
        path.is_file() or suffix in (*Image.registered_extensions(), '.pt', '.pth')
    ):
        raise InputError(
            f'`out` must be a .png, .npy or .npz file or a directory, got {out}. '
            'For a .gif or .webp animation, use `interpolate`.'
        )
    sampler = Sampler(model, seed=seed, label=label, truncation=truncation)
    has_images = len(sampler.shape) == 3
    if has_images and sampler.classes and label is None and suffix not in ('.npy', '.npz'):
        sampler.cycle_classes = True
        count = math.ceil(count / len(sampler.classes)) * len(sampler.classes)
    if write_file:
        write_file(sampler, count, check_output_file(path, overwrite=overwrite))
    else:
        _write_directory(sampler, count, path, overwrite)
    return count


def to_pil_image(image: Tensor) -> Image.Image:
    """Convert a uint8 CPU tensor of shape ``[C, H, W]``."""
    return Image.fromarray(image.movedim(0, -1).squeeze(-1).contiguous().numpy())


def _check_count(count: int) -> None:
    if count < 1:
        raise InputError(f'`count` must be >= 1, got {count}.')


def _iter_with_progress(sampler: Sampler, count: int) -> Iterator[Batch]:
    with tqdm(desc='Sampling', total=count, unit='sample', leave=False, disable=None) as progress:
        for batch in sampler.iter_chunks(count):
            yield batch
            progress.update(len(batch.samples))


def _collect_samples(sampler: Sampler, count: int) -> Batch:
    batches = list(_iter_with_progress(sampler, count))
    labels = [batch.labels for batch in batches if batch.labels is not None]
    samples = torch.cat([batch.samples for batch in batches])
    return Batch(samples, torch.cat(labels) if labels else None)


def _write_array(sampler: Sampler, count: int, path: Path) -> None:
    with write_atomically(path) as file:
        _stream_array(sampler, count, file)


def _write_archive(sampler: Sampler, count: int, path: Path) -> None:
    with write_atomically(path) as file, zipfile.ZipFile(file, 'w') as archive:
        archive.comment = SIGNATURE.encode()
        with archive.open('samples.npy', 'w', force_zip64=True) as entry:
            labels = _stream_array(sampler, count, entry)
        arrays = {'labels': labels, 'class_names': sampler.class_names} if labels else {}
        for name, values in arrays.items():
            with archive.open(f'{name}.npy', 'w') as entry:
                np.save(entry, np.array(values))


def _stream_array(sampler: Sampler, count: int, file: IO[bytes]) -> list[int]:
    """Write the samples by chunk, so that memory does not grow, and return any labels."""
    labels = []
    for index, batch in enumerate(_iter_with_progress(sampler, count)):
        chunk = batch.samples.movedim(1, -1).contiguous().numpy()
        if index == 0:
            file.write(_format_npy_header(chunk.dtype, (count, *chunk.shape[1:])))
        file.write(chunk.tobytes())
        labels += [] if batch.labels is None else batch.labels.tolist()
    return labels


def _format_npy_header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    fields = {'descr': dtype.str, 'fortran_order': False, 'shape': shape}
    magic = np.lib.format.magic(1, 0)
    length = _NPY_HEADER_BYTES - len(magic) - 2
    text = (f'{fields} '.encode() + NPY_SIGNATURE).ljust(length - 1) + b'\n'
    return magic + length.to_bytes(2, 'little') + text


def _write_plot(sampler: Sampler, count: int, path: Path) -> None:
    if count * sampler.shape[1:].numel() > MAX_GRID_PIXELS:
        raise InputError(
            f'A grid of {count} samples would exceed {MAX_GRID_PIXELS:,} pixels. Lower `count`, or '
            'set `out` to a directory or a .npy file.'
        )
    samples = _collect_samples(sampler, count).samples
    if sampler.cycle_classes:
        names = [sampler.class_names[index] for index in sampler.classes]
        rows = samples.unflatten(0, (-1, len(names))).transpose(0, 1)
        image = render_image_grid(rows.flatten(0, 1), rows.shape[1], row_names=names)
    else:
        image = render_image_grid(samples) if samples.ndim == 4 else render_scatter_plot(samples)
    with write_atomically(path) as file:
        _save_png(image, file)


def _write_directory(sampler: Sampler, count: int, root: Path, overwrite: bool) -> None:
    if len(sampler.shape) == 1:
        raise InputError('This model generates points. Set `out` to a .npy, .npz or .png file.')
    directories = [root]
    if sampler.cycle_classes:
        names = build_directory_names(sampler.class_names)
        directories = [root / names[index] for index in sampler.classes]
        for directory in directories:  # One may be the dataset, or a link into it.
            check_model_output_path(sampler.model, directory)
    paths = [directories[index % len(directories)] / f'{index:06}.png' for index in range(count)]
    _prepare_directories(directories, paths, overwrite)
    images = (image for batch in _iter_with_progress(sampler, count) for image in batch.samples)
    for path, image in zip(paths, images, strict=True):
        _save_png(to_pil_image(image), path)


def _prepare_directories(directories: list[Path], paths: list[Path], overwrite: bool) -> None:
    """Create the directories of ``paths``. With ``overwrite``, delete their earlier samples."""
    for path in filter(Path.exists, paths):
        if not overwrite:
            raise InputError(f'{path} exists. Set `out` to a new directory, or set `overwrite`.')
        check_output_file(path, overwrite=True)
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
    if overwrite:  # A larger earlier set must not stay mixed with this one.
        numbered_paths = [p for d in directories for p in d.glob('*.png') if p.stem.isdecimal()]
        for path in {*paths, *filter(has_signature, numbered_paths)}:
            path.unlink(missing_ok=True)


def _save_png(image: Image.Image, destination: Path | BinaryIO) -> None:
    metadata = PngInfo()
    metadata.add_text(IMAGE_SIGNATURE_FIELDS['.png'], SIGNATURE)
    image.save(destination, 'png', pnginfo=metadata)
