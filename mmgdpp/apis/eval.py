"""Score any generator's samples against real data, without a config."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from mmgdpp.datasets import ImageFolder
from mmgdpp.datasets.base import select_real_indices
from mmgdpp.errors import InputError
from mmgdpp.evaluation import memorization
from mmgdpp.evaluation.chunks import map_chunks
from mmgdpp.evaluation.extractors import Extractor, ExtractorSpec
from mmgdpp.evaluation.feature_cache import extract_dataset_features
from mmgdpp.evaluation.measures import NEIGHBORHOOD_MEASURES, check_measures, compute_measures
from mmgdpp.evaluation.npy_dataset import NpyDataset
from mmgdpp.evaluation.real_features import load_real_features
from mmgdpp.utils.fileio import write_json
from mmgdpp.utils.outputs import check_output_file

_CHECKPOINT_SUFFIXES = ('.pth', '.pt')
_MAX_DEFAULT_SIZE = 1024
_MAX_DEFAULT_CHECKPOINT_SAMPLES = 50_000
_IMAGE_CACHE_GB = 0.25

_FileDataset = ImageFolder | NpyDataset


def evaluate_samples(
    generated: str | Path,
    real: str | Path,
    out: str | Path | None = None,
    *,
    features: str | None = None,
    measures: Sequence[str] | None = None,
    count: int | None = None,
    size: int | None = None,
    channels: int | None = None,
    input_size: int | None = None,
    weights: str | Path | None = None,
    k: int = 5,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, float]:
    """Compute the measures of ``FeatureMetrics`` from files.

    Args:
        generated: A directory or zip archive of images, a ``.npy`` array or a checkpoint.
        real: A directory or zip archive of images, or a ``.npy`` array.
        out: A JSON file for the result. It may replace only an earlier result.
        features: As for ``ExtractorSpec``. Defaults to ``'dinov2'``, or ``'pixels'`` for points.
        measures: Defaults to FID, KID, precision, recall, density and coverage, with
            ``near_copies`` for images and ``is`` for ``'inception'``.
        count: The maximum number of samples on each side. Defaults to all; a checkpoint
            generates as many as there are real ones, up to 50,000.
        size: The side to which images are cropped and resized. Defaults to that of the first
            generated image, up to 1024.
        channels: 3 for RGB, 1 for gray. Defaults to that of a generated array or checkpoint,
            and otherwise to 3.
        input_size: As for ``ExtractorSpec``.
        weights: As for ``ExtractorSpec``.
        k: The neighbor count of precision, recall, density and coverage.
        seed: The seed of a checkpoint's samples.
        overwrite: Let ``out`` replace a file that mmgdpp did not write.

    Returns:
        Values keyed as ``<extractor>-<generated count>/<measure>``, their held-out references
        ``<measure>_real``, and the counts ``real_nums`` and ``held_out_nums``.

    Raises:
        InputError: If an input or option is invalid, or ``out`` would destroy another file.
    """
    if out is not None:
        out = check_output_file(out, filter(None, [generated, real, weights]), overwrite)
    for name, value, minimum in (('count', count, 2), ('size', size, 1)):
        if value is not None and value < minimum:
            raise InputError(f'`{name}` must be >= {minimum}, got {value}.')
    check_measures(measures or (), k)

    source: _CheckpointSource | _FileSource
    if Path(generated).suffix.lower() in _CHECKPOINT_SUFFIXES and not Path(generated).is_dir():
        source = _CheckpointSource(generated, size, channels, seed)
    else:
        source = _FileSource(generated, size, channels)
    has_images = len(source.shape) == 3
    dataset = _open_real_dataset(real, source.shape)
    classes = source.get_real_classes(dataset)
    real_indices = _select_indices(dataset, count, classes)
    fake_count = source.get_count(count, len(real_indices))

    spec = ExtractorSpec(features or ('dinov2' if has_images else 'pixels'), input_size, weights)
    if measures is None:
        measures = ['fid', 'kid', *NEIGHBORHOOD_MEASURES]
        measures += ['is'] * (features == 'inception') + ['near_copies'] * has_images
    extractor = spec.build(dataset)
    extractor.check_measures(measures, dataset.read(real_indices[:1]))

    fake = source.extract_features(extractor, fake_count)
    reference = load_real_features(
        extractor, dataset, real_indices, fake_count, measures, k, classes
    )
    values = compute_measures(fake, reference.features, measures, k, extractor.compute_logits)
    if 'near_copies' in measures:
        index = memorization.TrainingImageIndex(dataset)
        batches = source.iter_batches(min(fake_count, memorization.MAX_QUERIES))
        values |= index.summarize(index.search(batches))
    values |= reference.held_out_values | {'real_nums': len(real_indices)}
    result = {f'{spec.name}-{fake_count}/{name}': value for name, value in values.items()}
    if out is not None:
        write_json(Path(out), result)
    return result


class _CheckpointSource:
    """Generated samples drawn from a checkpoint."""

    def __init__(self, path: str | Path, size: int | None, channels: int | None, seed: int) -> None:
        from mmgdpp.apis.inference import load_model
        from mmgdpp.models.sampling import Sampler

        self._sampler = Sampler(load_model(path), seed=seed)
        self.shape = self._sampler.shape
        if size not in (None, self.shape[-1]) or channels not in (None, self.shape[0]):
            raise InputError(
                f'{path} generates samples of shape {list(self.shape)}. Omit `size` and '
                '`channels`, or evaluate the output of `mmgdpp sample`.'
            )

    def get_real_classes(self, dataset: _FileDataset) -> Sequence[int]:
        """Return the generated classes, if the dataset has the model's classes."""
        from mmgdpp.models.conditioning import get_class_names, get_generated_classes

        model = self._sampler.model
        has_same_classes = list(dataset.classes) == list(get_class_names(model))
        return get_generated_classes(model) if has_same_classes else ()

    def get_count(self, requested_count: int | None, real_count: int) -> int:
        return requested_count or min(real_count, _MAX_DEFAULT_CHECKPOINT_SAMPLES)

    def extract_features(self, extractor: Extractor, count: int) -> Tensor:
        def extract_chunk(start: int, stop: int) -> Tensor:
            return extractor.extract_features(self._sampler.draw_chunk(start, stop).samples)

        return map_chunks(extract_chunk, count, 'Generated')

    def iter_batches(self, count: int) -> Iterator[Tensor]:
        return (batch.samples for batch in self._sampler.iter_chunks(count))


class _FileSource:
    """Generated samples read from a directory, an archive or an array."""

    def __init__(self, path: str | Path, size: int | None, channels: int | None) -> None:
        self._dataset = _open_dataset(path, size, channels)
        self.shape = self._dataset.read(np.arange(1)).shape[1:]

    def get_real_classes(self, dataset: _FileDataset) -> Sequence[int]:
        return ()

    def get_count(self, requested_count: int | None, real_count: int) -> int:
        return len(_select_indices(self._dataset, requested_count))

    def extract_features(self, extractor: Extractor, count: int) -> Tensor:
        indices = _select_indices(self._dataset, count)
        return extract_dataset_features(extractor, self._dataset, indices, 'Generated')

    def iter_batches(self, count: int) -> Iterator[Tensor]:
        return memorization.iter_image_batches(self._dataset, _select_indices(self._dataset, count))


def _open_dataset(path: str | Path, size: int | None, channels: int | None) -> _FileDataset:
    path = Path(path).expanduser()
    if path.suffix.lower() == '.npy' and not path.is_dir():
        return NpyDataset(path, size, channels)
    if not path.is_dir() and not (path.is_file() and path.suffix.lower() == '.zip'):
        problem = 'has an unsupported format' if path.exists() else 'does not exist'
        raise InputError(
            f'{path} {problem}. Pass a directory or a .zip archive of images, a .npy array or, '
            'for the generated samples, a .pth checkpoint.'
        )
    dataset = ImageFolder(path, cache_gb=0)  # Keeps the listing alive for the second instance.
    size = size or min(*dataset.read_source_size(0), _MAX_DEFAULT_SIZE)
    return ImageFolder(path, size, channels or 3, _IMAGE_CACHE_GB)


def _open_real_dataset(path: str | Path, shape: Sequence[int]) -> _FileDataset:
    """Open the real data, with images converted to the generated ``shape``."""
    dataset = _open_dataset(path, *((shape[-1], shape[0]) if len(shape) == 3 else (None, None)))
    if (real_shape := dataset.read(np.arange(1)).shape[1:]) != shape:
        raise InputError(
            f'The generated samples have shape {list(shape)}, but those in {path} have '
            f'{list(real_shape)}. Compare square images with images, or points of equal width.'
        )
    return dataset


def _select_indices(
    dataset: _FileDataset, count: int | None, classes: Sequence[int] = ()
) -> np.ndarray:
    """Return a fixed random subset of ``count`` indices, or all of them in file order."""
    indices = select_real_indices(dataset, count or len(dataset), classes)
    if len(indices) < 2:
        raise InputError(f'{dataset.root} has {len(indices)} sample; at least 2 are required.')
    return np.sort(indices) if len(indices) == len(dataset) else indices
