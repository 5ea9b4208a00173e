"""Score any generator's samples against real data, without a config."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmgdpp.datasets import share_dataset_resources
from mmgdpp.datasets.base import list_class_names
from mmgdpp.errors import InputError
from mmgdpp.evaluation import memorization
from mmgdpp.evaluation.conditions import describe_real_data, encode_value_range
from mmgdpp.evaluation.diagnosis import REQUIRED_MEASURES, RealGroups, diagnose_generator
from mmgdpp.evaluation.extractors import ExtractorSpec
from mmgdpp.evaluation.feature_cache import extract_dataset_features
from mmgdpp.evaluation.measures import HIGHER_IS_BETTER, NEIGHBORHOOD_MEASURES, check_measures
from mmgdpp.evaluation.scorer import GeneratedSamples, Measurement, Scorer
from mmgdpp.evaluation.sources import GeneratorSource, GraphSource, SampleSource, open_files
from mmgdpp.evaluation.sources.formats import assign_shape, assign_value_ranges
from mmgdpp.utils.fileio import write_json
from mmgdpp.utils.log import log_message
from mmgdpp.utils.outputs import check_output_file
from mmgdpp.utils.scores import Scores
from mmgdpp.visualization.diagnosis import Subject, write_diagnosis

_MAX_DEFAULT_GENERATOR_SAMPLES = 50_000


@share_dataset_resources()
def evaluate_samples(
    generated: str | Path,
    real: str | Path,
    out: str | Path | None = None,
    *,
    report: str | Path | None = None,
    baseline: str | Path | None = None,
    features: str | None = None,
    measures: Sequence[str] | None = None,
    count: int | None = None,
    size: int | None = None,
    channels: int | None = None,
    value_range: Sequence[float] | None = None,
    real_value_range: Sequence[float] | None = None,
    ignore_suffixes: Sequence[str] = (),
    per_class: bool = True,
    input_size: int | None = None,
    weights: str | Path | None = None,
    k: int = 5,
    seed: int = 0,
    overwrite: bool = False,
) -> Scores:
    """Compute the measures of ``FeatureMetrics`` from files.

    Args:
        generated: As ``real``, or a checkpoint, or an exported ``.pt2`` or ``.onnx`` generator.
        real: A directory or zip archive of images, or a ``.npy`` or ``.npz`` array.
        out: A JSON file for the result.
        report: An HTML file for a diagnosis. It adds the measures that it needs.
        baseline: As ``generated``: another generator to show beside it in ``report``. Both are
            scored on equally many samples, at the size of ``generated``.
        features: As for ``ExtractorSpec``. Defaults to ``'dinov2'``, or ``'pixels'`` for points.
        measures: Defaults to FID, KID, precision, recall, density and coverage, with
            ``near_copies`` for images and ``is`` for ``'inception'``.
        count: The maximum number of samples on each side. Defaults to all; a generator draws as
            many as there are real ones, up to 50,000.
        size: The side of the square to which images are cropped and resized. Defaults to the
            shape of the generated images; see ``ImageSource.infer_shape`` for files.
        channels: 3 for RGB, 1 for gray. Defaults to that of a generated array or a generator,
            and otherwise to 3.
        value_range: The values of black and white in inputs that are not 8-bit. By default it is
            inferred, and the inputs must agree.
        real_value_range: The same for ``real``, if it differs.
        ignore_suffixes: Suffixes of files to skip in a directory or archive.
        per_class: False ignores the labels of both sides.
        input_size: As for ``ExtractorSpec``.
        weights: As for ``ExtractorSpec``.
        k: The neighbor count of precision, recall, density and coverage.
        seed: The seed of a generator's samples.
        overwrite: Let ``out`` and ``report`` replace a file that mmgdpp did not write.

    Returns:
        Values keyed as ``<extractor>-<generated count>/<measure>``, their held-out references
        ``<measure>_real``, the counts ``real_nums`` and ``held_out_nums``, and their conditions.
        If ``real`` has classes, there is a ``class_ratio/<class>``; if ``generated`` has labels
        too, there are the values of ``ClassReference``.

    Raises:
        InputError: If an input or option is invalid, or an output would destroy another file.
    """
    inputs = list(filter(None, [generated, real, baseline, weights]))
    out_path = None if out is None else check_output_file(out, inputs, overwrite)
    report_path = _check_report_path(report, baseline, inputs, overwrite)
    for name, value, minimum in (('count', count, 2), ('size', size, 1)):
        if value is not None and value < minimum:
            raise InputError(f'`{name}` must be >= {minimum}, got {value}.')
    if channels not in (None, 1, 3):
        raise InputError(f'`channels` must be 1 (gray) or 3 (RGB), got {channels}.')
    check_measures(measures or (), k)

    sources = [
        _open_generated(x, ignore_suffixes, seed) for x in (generated, baseline) if x is not None
    ]
    source = sources[0]
    real_source = open_files(Path(real).expanduser(), ignore_suffixes)
    assign_shape([*sources, real_source], size, channels)
    assign_value_ranges(sources, real_source, value_range, real_value_range)
    dataset, has_images = real_source.dataset, len(source.shape) == 3
    classes = _get_compared_classes(source, dataset.classes)
    real_indices = real_source.select_indices(count, classes)
    fake_count = _assign_sample_count(sources, count, len(real_indices))

    spec = ExtractorSpec(features or ('dinov2' if has_images else 'pixels'), input_size, weights)
    if measures is None:
        measures = ['fid', 'kid', *NEIGHBORHOOD_MEASURES]
        measures += ['is'] * (features == 'inception') + ['near_copies'] * has_images
    if report_path:
        measures = [*measures, *REQUIRED_MEASURES] + ['near_copies'] * has_images
    extractor = spec.build(dataset)
    extractor.check_measures(measures, dataset.read(real_indices[:1]))
    scorer = Scorer(extractor, dataset, real_indices, fake_count, measures, k, classes)
    measurements = [_measure_source(scorer, x, fake_count, per_class) for x in sources]

    prefix, values = f'{spec.name}-{fake_count}', measurements[0].values
    record = {'prefix': prefix, **describe_real_data(dataset, classes)}
    if has_images:
        record['value_range'] = encode_value_range(real_source.value_range)
    if source.value_range:
        record['generated_value_range'] = encode_value_range(source.value_range)
    record |= {'sample_count': fake_count, **spec.describe(extractor), 'k': k}
    record['higher_is_better'] = {x: HIGHER_IS_BETTER[x] for x in values if x in HIGHER_IS_BETTER}
    scores = Scores({f'{prefix}/{name}': value for name, value in values.items()}, [record])
    if out_path:
        write_json(out_path, scores.to_json())
    if report_path:
        _write_report(report_path, scorer, sources, measurements, record)
    return scores


def _check_report_path(
    report: str | Path | None, baseline: str | Path | None, inputs: list, overwrite: bool
) -> Path | None:
    if report is None:
        if baseline is not None:
            raise InputError('`baseline` is shown in the diagnosis. Set `report` to an .html file.')
        return None
    if Path(report).suffix.lower() not in ('.html', '.htm'):
        raise InputError(f'`report` must be a file that ends in .html, got {report}.')
    return check_output_file(report, inputs, overwrite, 'report')


def _open_generated(name: str | Path, ignore_suffixes: Sequence[str], seed: int) -> SampleSource:
    path = Path(name).expanduser()
    if path.suffix.lower() in ('.pth', '.pt') and not path.is_dir():
        from mmgdpp.apis.checkpoint_source import CheckpointSource

        return CheckpointSource(name, seed)  # It may be a URL.
    if path.suffix.lower() in ('.pt2', '.onnx') and path.is_file():
        return GraphSource(path, seed)
    return open_files(path, ignore_suffixes)


def _get_compared_classes(source: SampleSource, real_classes: Sequence[str]) -> Sequence[int]:
    """Return a generator's classes if the real data has the same class names, and else ``()``."""
    if isinstance(source, GeneratorSource) and list(source.classes) == list(real_classes):
        return source.generated_classes
    return ()


def _assign_sample_count(
    sources: Sequence[SampleSource], count: int | None, real_count: int
) -> int:
    """Return a count that every source can supply, and make each generator supply it."""
    generators = [source for source in sources if isinstance(source, GeneratorSource)]
    counts = [len(source.select_indices(count)) for source in sources if source not in generators]
    count = min(counts, default=count or min(real_count, _MAX_DEFAULT_GENERATOR_SAMPLES))
    for generator in generators:
        generator.set_length(count)
    return count


def _measure_source(
    scorer: Scorer, source: SampleSource, count: int, per_class: bool
) -> Measurement:
    dataset, indices = source.dataset, source.select_indices(count)
    is_generator = isinstance(source, GeneratorSource)
    features = extract_dataset_features(
        scorer.extractor, dataset, indices, 'Generated', is_cached=not is_generator
    )
    labels = source.match_labels(list_class_names(scorer.dataset)) if per_class else None
    # Files may be sorted by class. A generator's first samples are the cheapest to draw again.
    rows = np.arange(count) if is_generator else np.random.default_rng(0).permutation(count)
    rows = np.sort(rows[: memorization.MAX_QUERIES])
    batches = memorization.iter_image_batches(dataset, indices[rows])
    samples = GeneratedSamples(features, None if labels is None else labels[indices], rows, batches)
    return scorer.score_samples(samples, has_class_ratios=per_class)


def _write_report(
    path: Path,
    scorer: Scorer,
    sources: Sequence[SampleSource],
    measurements: Sequence[Measurement],
    record: dict,
) -> None:
    # The page holds no local path. A parent's name tells two files called final.pth apart.
    depth = 1 if len({source.root.name for source in sources}) == len(sources) else 2
    groups, subjects = RealGroups(scorer.features), []
    for index, (source, measurement) in enumerate(zip(sources, measurements, strict=True)):
        name = '/'.join(source.root.absolute().parts[-depth:])
        indices = source.select_indices(record['sample_count'])
        diagnosis = diagnose_generator(scorer, groups, measurement)
        label = 'Baseline' if index else 'Generated'
        subjects.append(Subject(label, name, source.dataset, indices, diagnosis))
    log_message(f'{write_diagnosis(path, scorer, groups, subjects, record)} See {path}.')
