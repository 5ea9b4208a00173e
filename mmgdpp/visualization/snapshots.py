"""Write the snapshot files in ``work_dir/samples`` that ``mmgdpp report`` reads.

For step N, ``iter_N.png`` shows fixed samples, ``iter_N.json`` holds their coverage and kernel
spectra, ``iter_N_missed.png`` shows uncovered real images, and ``iter_N_nearest.png`` shows
samples above their nearest training images.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mmgdpp.evaluation import functional
from mmgdpp.evaluation.measures import HIGHER_IS_BETTER, compute_held_out_measures
from mmgdpp.utils.device import get_device
from mmgdpp.utils.fileio import write_atomically, write_json
from mmgdpp.visualization.plots import render_image_grid, render_scatter_plot

FORMAT_VERSION = 1
GRID_COLUMNS = 10
_MIN_TILE_SIZE = 48
_MAX_CLUSTERS = 24
_MAX_DISPLAYED_CLUSTERS = 12
_MAX_EIGENVALUES = 200
_HIGHER_IS_BETTER = {x: HIGHER_IS_BETTER[x] for x in ('coverage', 'precision', 'near_copies')}


def get_grid_columns(image_size: int) -> int:
    """Return the number of columns, and of rows, in a snapshot's sample grid."""
    return GRID_COLUMNS if image_size <= 128 else 4


def write_snapshot(
    work_dir: Path,
    step: int,
    real: Tensor,
    fake: Tensor,
    class_rows: Mapping[str, Tensor] | None = None,
    fields: Mapping[str, object] | None = None,
) -> Image.Image:
    """Write the sample image and the coverage of pixels or coordinates.

    Args:
        work_dir: The run's work directory.
        step: The number of completed steps.
        real: Real samples as in ``Batch``.
        fake: Generated samples; at least as many as ``real``.
        class_rows: A row of images for each class name. The default grid shows ``fake``.
        fields: Additional entries of the JSON file.

    Returns:
        The sample image.
    """
    if real.ndim == 2:
        image = render_scatter_plot(fake, real)
    else:
        columns = get_grid_columns(real.shape[-1])
        displayed = torch.cat([*class_rows.values()]) if class_rows else fake[: columns**2]
        image = render_image_grid(displayed, columns, _MIN_TILE_SIZE, list(class_rows or ()))
    _write_png(_get_path(work_dir, step, '.png'), image)
    real_features = functional.extract_pixel_features(real)
    fake_features = functional.extract_pixel_features(fake[: len(real)])
    fields = {'features': 'coordinates' if real.ndim == 2 else 'pixels', **(fields or {})}
    write_coverage(work_dir, step, real.__getitem__, real_features, fake_features, fields)
    return image


def write_coverage(
    work_dir: Path,
    step: int,
    read_real: Callable[[np.ndarray], Tensor],
    real_features: Tensor,
    fake_features: Tensor,
    fields: Mapping[str, object],
) -> None:
    """Write or replace ``iter_N.json`` and ``iter_N_missed.png``.

    Args:
        work_dir: The run's work directory.
        step: The number of completed steps.
        read_real: Maps row indices of ``real_features`` to samples as in ``Batch``.
        real_features: Real features of shape ``[M, D]``.
        fake_features: Generated features of the same shape.
        fields: Additional entries of the JSON file, including ``features``. Its ``conditions``
            are those of the real data, and become the records of ``Scores``.
    """
    real_features, fake_features = real_features.to(get_device()), fake_features.to(get_device())
    neighborhoods = functional.compare_neighborhoods(fake_features, real_features)
    missed_clusters = _find_missed_clusters(real_features, neighborhoods.is_covered)
    missed_path = _get_path(work_dir, step, '_missed.png')
    if missed_clusters and fields['features'] != 'coordinates':
        images = read_real(torch.cat(missed_clusters[:_MAX_DISPLAYED_CLUSTERS]).numpy())
        _write_png(missed_path, render_image_grid(images, GRID_COLUMNS, _MIN_TILE_SIZE))
    else:
        missed_path.unlink(missing_ok=True)
    real_spectrum, fake_spectrum = (
        functional.compute_kernel_spectrum(features, real_features.mean(0))[:_MAX_EIGENVALUES]
        for features in (real_features, fake_features)
    )
    count = len(real_features)
    contents = {
        'step': step,
        'samples': count,
        'coverage': neighborhoods.coverage,
        'precision': neighborhoods.precision,
        'missed_regions': len(missed_clusters),
        'real_spectrum': real_spectrum.tolist(),
        'fake_spectrum': fake_spectrum.tolist(),
        **compute_held_out_measures(real_features, count, count, ['coverage']),
        **fields,
    }
    if isinstance(conditions := fields.get('conditions'), dict):
        prefixes = f'snapshot-{fields["features"]}-{count}', 'snapshot'
        contents['conditions'] = [
            {'prefix': prefix, **conditions, 'higher_is_better': _HIGHER_IS_BETTER}
            for prefix in prefixes
        ]
    _write_json(_get_path(work_dir, step, '.json'), contents)


def update_fields(work_dir: Path, step: int, fields: Mapping[str, object]) -> None:
    """Set entries of an existing ``iter_N.json``."""
    path = _get_path(work_dir, step, '.json')
    _write_json(path, {**json.loads(path.read_bytes()), **fields})


def write_nearest_images(work_dir: Path, step: int, fake: Tensor, nearest: Tensor) -> None:
    """Write rows of uint8 images ``fake``, each above the matching row of ``nearest``."""
    columns = min(len(fake), get_grid_columns(fake.shape[-1]))
    pairs = torch.stack([fake, nearest])[:, : len(fake) // columns * columns]
    images = pairs.unflatten(1, (-1, columns)).transpose(0, 1).flatten(0, 2)
    image = render_image_grid(images, columns, _MIN_TILE_SIZE)
    _write_png(_get_path(work_dir, step, '_nearest.png'), image)


def _find_missed_clusters(real_features: Tensor, is_covered: Tensor) -> list[Tensor]:
    """Return a row of uncovered indices for each cluster below 50% coverage, lowest first."""
    cluster_count = min(_MAX_CLUSTERS, len(real_features) // (2 * GRID_COLUMNS))
    labels = torch.from_numpy(functional.fit_kmeans(real_features, cluster_count).labels_)
    coverages = {int(k): float(is_covered[labels == k].float().mean()) for k in labels.unique()}
    missed = sorted((k for k in coverages if coverages[k] < 0.5), key=coverages.__getitem__)
    members = [((labels == k) & ~is_covered).nonzero()[:, 0] for k in missed]
    return [indices[torch.arange(GRID_COLUMNS) % len(indices)] for indices in members]


def _get_path(work_dir: Path, step: int, suffix: str) -> Path:
    return work_dir / 'samples' / f'iter_{step}{suffix}'


def _write_json(path: Path, contents: dict) -> None:
    write_json(path, {'format_version': FORMAT_VERSION, **contents})


def _write_png(path: Path, image: Image.Image) -> None:
    with write_atomically(path) as file:
        image.save(file, 'png', compress_level=1)
