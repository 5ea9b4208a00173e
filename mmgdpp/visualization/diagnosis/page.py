"""Render a diagnosis as one self-contained HTML file."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image
from torch import Tensor

from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.evaluation.diagnosis import EXAMPLE_COUNT, RealGroups
from mmgdpp.evaluation.prefetch import split_indices
from mmgdpp.evaluation.scorer import Scorer
from mmgdpp.utils import score_tables
from mmgdpp.utils.fileio import write_atomically
from mmgdpp.visualization.diagnosis import summary
from mmgdpp.visualization.diagnosis.panels import PanelBuilder, Strip, Subject
from mmgdpp.visualization.plots import render_image_grid, render_scatter_plot

_MIN_TILE_SIZE, _MAX_TILE_SIZE = 64, 128
_READ_SIZE = 32
_MAX_PLOTTED_POINTS = 5000


def write_diagnosis(
    path: Path,
    scorer: Scorer,
    groups: RealGroups,
    subjects: Sequence[Subject],
    record: Mapping[str, Any],
) -> str:
    """Write the page.

    Args:
        path: The HTML file.
        scorer: The real side.
        groups: The groups of the subjects' diagnoses.
        subjects: The generator, and optionally its baseline.
        record: The record of ``Scores.conditions`` that all of them were measured under.

    Returns:
        The sentences with which the page begins.
    """
    first, *baselines = (subject.diagnosis for subject in subjects)
    noun = 'points' if record['size'] is None else 'images'
    sentences = [summary.summarize_faults(first, 'The generator', noun)]
    for baseline in baselines:
        sentences.append(summary.summarize_changes(first, baseline, noun))
    has_classes = 'probe_accuracy' in first.measurement.values
    sections = PanelBuilder(scorer, groups, subjects, has_classes).build_sections()
    plots = []
    if noun == 'images':
        _render_strips(x for panels in sections.values() for p in panels for x in p.strips)
    else:
        real = _read_points(scorer.dataset, scorer.indices)
        fakes = (_read_points(subject.dataset, subject.indices) for subject in subjects)
        plots = [_encode_image(render_scatter_plot(fake, real)) for fake in fakes]
    environment = Environment(
        loader=PackageLoader(__package__, '.'), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template('page.html').render(
        sentences=sentences,
        baseline_sentences=[summary.summarize_faults(x, 'The baseline', noun) for x in baselines],
        subjects=subjects,
        values=[subject.diagnosis.measurement.values for subject in subjects],
        sections=sections,
        plots=plots,
        noun=noun,
        conditions=score_tables.format_conditions(record),
        higher_is_better=record['higher_is_better'],
        example_count=EXAMPLE_COUNT,
        format_class_value=score_tables.format_class_value,
        **_build_class_table(subjects),
    )
    with write_atomically(path) as file:
        file.write(page.encode(errors='replace'))
    return ' '.join(sentences)


def _build_class_table(subjects: Sequence[Subject]) -> dict[str, Any]:
    """Return the table's columns, and its rows with the faulty and the rarest classes first."""
    tables = [score_tables.group_class_values(x.diagnosis.measurement.values, '') for x in subjects]
    columns = [
        (measure, index)
        for measure in score_tables.CLASS_COLUMNS
        for index, table in enumerate(tables)
        if any(measure in values for values in table.values())
    ]
    parts = subjects[0].diagnosis.classes

    def rank_class(name: str) -> tuple[bool, float]:
        part = parts.get(name)
        return (
            (not (part.is_missing or part.is_overproduced), part.ratio) if part else (True, np.inf)
        )

    names = sorted(dict.fromkeys(name for table in tables for name in table), key=rank_class)
    rows = [(name, [table.get(name, {}) for table in tables]) for name in names]
    return {'class_columns': columns, 'class_rows': rows}


def _render_strips(strips: Iterable[Strip]) -> None:
    """Read each dataset once and in order, since a generator draws a whole chunk for a sample."""
    strips = list(strips)
    for dataset in {id(strip.dataset): strip.dataset for strip in strips}.values():
        selected = [strip for strip in strips if strip.dataset is dataset]
        indices = np.unique(np.concatenate([strip.indices for strip in selected]))
        batches = (fetch_batch(dataset, x).samples for x in split_indices(indices, _READ_SIZE))
        images = torch.cat(list(map(_shrink_images, batches)))
        for strip in selected:
            tiles = images[np.searchsorted(indices, strip.indices)]
            strip.image = _encode_image(render_image_grid(tiles, len(tiles), _MIN_TILE_SIZE))


def _shrink_images(images: Tensor) -> Tensor:
    if (scale := _MAX_TILE_SIZE / images.shape[3]) >= 1:
        return images
    size = max(1, round(scale * images.shape[2])), _MAX_TILE_SIZE
    return F.interpolate(images, size, mode='bilinear', antialias=True)


def _read_points(dataset: AnyDataset, indices: np.ndarray) -> Tensor:
    return fetch_batch(dataset, indices[:: len(indices) // _MAX_PLOTTED_POINTS + 1]).samples


def _encode_image(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, 'png')
    return f'data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}'
