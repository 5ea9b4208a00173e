"""Write the snapshots that ``mmgdpp report`` shows."""

from pathlib import Path

import numpy as np
from mmagic.registry import HOOKS
from mmengine.dist import master_only
from mmengine.runner import Runner
from mmengine.visualization import MLflowVisBackend
from PIL import Image
from torch import Tensor

from mmgdpp.core.constraints import PositiveInt
from mmgdpp.datasets import BatchDataset
from mmgdpp.datasets.base import AnyDataset, fetch_batch, select_real_indices
from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.errors import InputError
from mmgdpp.evaluation.conditions import describe_real_data
from mmgdpp.evaluation.memorization import MAX_TRAINING_IMAGES, TrainingImageIndex
from mmgdpp.evaluation.metrics import FeatureMetrics
from mmgdpp.models.conditioning import get_generated_classes
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.model_wrappers import unwrap_module
from mmgdpp.utils.seeding import use_stream_seed
from mmgdpp.utils.work_dir import remove_results_after
from mmgdpp.visualization import snapshots

_MIN_SAMPLES = 64
_MAX_PHOTOGRAPHS = 500
_MAX_SAMPLE_BYTES = 10**8
_MAX_MEMORIZATION_QUERIES = 256
_TRAINING_SAMPLES_PER_SNAPSHOT_SAMPLE = 10


@HOOKS.register_module()
class SnapshotHook(TrainingHook):
    """Periodically saves fixed samples, their coverage of the data and a memorization check.

    Coverage is computed on pixels or coordinates. If validation has a ``FeatureMetrics`` with
    pretrained features, each validation also writes a snapshot from that metric's features.

    Args:
        interval: Steps between snapshots. Defaults to a tenth of the run, and at least 100. The
            last step always has one.
        num_samples: The maximum number of real samples, and of generated ones, to compare. A
            snapshot uses at most a tenth of the number of samples trained on so far.
    """

    priority = 'LOW'

    def __init__(self, interval: PositiveInt | None = None, num_samples: int = 2000) -> None:
        self.interval, self.num_samples = interval, num_samples
        self._index: TrainingImageIndex | None = None
        self._latest_step: int | None = None
        self._memorization_values: dict[str, float] = {}
        self._is_active = False

    @master_only
    def before_train(self, runner: Runner) -> None:
        """Delete the snapshots of steps that this run repeats."""
        remove_results_after(Path(runner.work_dir, 'samples'), runner.iter)
        self._is_active = hasattr(unwrap_module(runner.model), 'noise_fn')

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: object) -> None:
        """Write a snapshot if one is due."""
        step, interval = batch_idx + 1, self.interval or max(100, runner.max_iters // 10)
        if self._is_active and (step % interval == 0 or step == runner.max_iters):
            self._write_snapshot(runner, step)

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        """Replace this step's pixel coverage with that of the pretrained features."""
        if not self._is_active or (metric := _find_pretrained_metric(runner)) is None:
            return
        if metric.latest_features is None:
            if self._latest_step == runner.iter:
                snapshots.update_fields(
                    Path(runner.work_dir), runner.iter, {'no_claim_reason': metric.skip_reason}
                )
            return
        if self._latest_step != runner.iter:
            self._write_snapshot(runner, runner.iter)
        fake_features, real = metric.latest_features
        fields: dict[str, object] = {'features': metric.spec.name, **self._memorization_values}
        conditions = describe_real_data(metric.dataset, get_generated_classes(metric.model))
        fields['conditions'] = conditions | metric.spec.describe(real.extractor)
        if metric.k == 5 and 'coverage_real' in real.held_out_values:
            fields |= {key: real.held_out_values[key] for key in ('coverage_real', 'held_out_nums')}
        count = min(len(real.indices), self.num_samples)
        snapshots.write_coverage(
            Path(runner.work_dir),
            runner.iter,
            lambda rows: _read_samples(metric.dataset, real.indices[rows]),
            real.features[:count],
            fake_features[:count],
            fields,
        )

    def _write_snapshot(self, runner: Runner, step: int) -> None:
        sampler = Sampler(runner.model)
        dataset = getattr(runner.val_loop, 'dataloaders', [runner.train_dataloader])[0].dataset
        has_images = len(sampler.shape) == 3
        # Pixel coverage rewards blur, so it supports no claim on photographs.
        has_photographs = has_images and getattr(dataset, 'has_photographs', True)
        trained_count = step * (runner.train_dataloader.batch_size or 1)
        count = min(
            trained_count // _TRAINING_SAMPLES_PER_SNAPSHOT_SAMPLE,
            _MAX_SAMPLE_BYTES // sampler.shape.numel(),
            _MAX_PHOTOGRAPHS if has_photographs else self.num_samples,
        )
        count = min(self.num_samples, max(_MIN_SAMPLES, count))
        indices = select_real_indices(dataset, count, get_generated_classes(sampler.model))
        fake = sampler.draw_samples(
            max(len(indices), snapshots.get_grid_columns(sampler.shape[-1]) ** 2)
        )
        try:
            real = _read_samples(dataset, indices)
            conditions = describe_real_data(dataset, get_generated_classes(sampler.model))
            if has_images:
                self._check_memorization(runner, step, fake, dataset, trained_count)
        except InputError as error:  # The training loop reports this file, after saving.
            runner.logger.warning(f'No snapshot at step {step}. {error}')
            return
        fields: dict[str, object] = {**self._memorization_values, 'conditions': conditions}
        if has_photographs:
            fields['no_claim_reason'] = _get_no_claim_reason(runner)
        rows = _draw_class_rows(sampler) if has_images else None
        image = snapshots.write_snapshot(Path(runner.work_dir), step, real, fake, rows, fields)
        _log_image(runner, image, step)
        self._latest_step = step

    def _check_memorization(
        self, runner: Runner, step: int, fake: Tensor, val_dataset: AnyDataset, trained_count: int
    ) -> None:
        """Search the training images for near copies, once training has read that many."""
        dataset = runner.train_dataloader.dataset
        if not isinstance(dataset, BatchDataset):  # Its pipeline may augment or change size.
            dataset = val_dataset
        if len(dataset) < 2 or trained_count < min(len(dataset), MAX_TRAINING_IMAGES):
            return
        if self._index is None:
            with use_stream_seed(0, 'snapshot'):
                self._index = TrainingImageIndex(dataset, _MAX_MEMORIZATION_QUERIES)
        nearest = self._index.search([fake[:_MAX_MEMORIZATION_QUERIES]])
        self._memorization_values = self._index.summarize(nearest)
        pair_count = 2 * snapshots.get_grid_columns(fake.shape[-1])
        rows = nearest.distance_ratios.argsort(stable=True)[:pair_count]
        images = _read_samples(dataset, nearest.indices[rows.numpy()])
        snapshots.write_nearest_images(Path(runner.work_dir), step, fake[rows], images)


def _read_samples(dataset: AnyDataset, indices: np.ndarray) -> Tensor:
    with use_stream_seed(0, 'snapshot'):  # MMagic's pipelines may draw random numbers.
        return fetch_batch(dataset, indices).samples


def _find_pretrained_metric(runner: Runner) -> FeatureMetrics | None:
    """Return the first validation metric on pretrained features that training does not use."""
    training_features = [
        str(hook.get('features'))
        for hook in [
            *(runner.cfg.get('default_hooks') or {}).values(),
            *(runner.cfg.get('custom_hooks') or []),
        ]
        if isinstance(hook, dict)
    ]
    for evaluator in getattr(runner.val_loop, 'evaluators', []):
        for metric in evaluator.metrics or []:
            if isinstance(metric, FeatureMetrics) and metric.spec.is_pretrained:
                architecture = metric.spec.model_name.partition('.')[0]
                if not any(architecture in features for features in training_features):
                    return metric
    return None


def _get_no_claim_reason(runner: Runner) -> str:
    if (metric := _find_pretrained_metric(runner)) is None:
        return (
            'Validation has no FeatureMetrics on pretrained features that training does not use. '
            "Add one, such as features='dinov2', or score the checkpoint with `mmgdpp test`."
        )
    return metric.skip_reason or f'{metric.spec.name} features are computed only at validation.'


def _draw_class_rows(sampler: Sampler) -> dict[str, Tensor]:
    """Draw a row of samples for each of a conditional model's first ten classes."""
    columns = snapshots.get_grid_columns(sampler.shape[-1])
    names = [sampler.class_names[index] for index in sampler.classes[: snapshots.GRID_COLUMNS]]
    return {name: Sampler(sampler.model, label=name).draw_samples(columns) for name in names}


def _log_image(runner: Runner, image: Image.Image, step: int) -> None:
    pixels = np.asarray(image.convert('RGB'))
    for backend in runner.visualizer._vis_backends.values():
        # MLflow uses the name as a file name, and infers the format from its suffix.
        name = f'samples/iter_{step}.png' if isinstance(backend, MLflowVisBackend) else 'samples'
        backend.add_image(name, pixels, step)
