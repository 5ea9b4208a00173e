"""Attach conditions and directions to the results of validation and testing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process, master_only
from mmengine.evaluator import BaseMetric
from mmengine.runner import Runner

from mmgdpp.datasets.base import AnyDataset
from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.evaluation.conditions import describe_real_data
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.models.conditioning import get_generated_classes
from mmgdpp.utils import work_dir
from mmgdpp.utils.checkpoint import to_serializable
from mmgdpp.utils.score_tables import format_class_table, format_conditions
from mmgdpp.utils.scores import Scores

_INFO_KEY = 'scores'
# The directions of MMagic's metrics, by class name.
_UPSTREAM_DIRECTIONS = {
    'FrechetInceptionDistance': {'fid': False},
    'InceptionScore': {'is': True},
    'PerceptualPathLength': {'ppl_score': False},
    'PrecisionAndRecall': {'precision': True, 'recall': True},
}
# The conditions that MMagic's metrics keep as attributes.
_UPSTREAM_CONDITIONS = {
    'fake_nums': 'sample_count',
    'real_nums': 'real_sample_count',
    'inception_style': 'extractor',
    'k': 'k',
}


class ScoreHook(TrainingHook):
    """Logs each metric's conditions, and writes each validation to ``val_results/iter_N.json``.

    ``GenerativeRunner`` always registers it.
    """

    priority = 'HIGH'  # The logger reads its result.

    def __init__(self) -> None:
        self._logged_records: list[dict[str, Any]] = []

    @master_only
    def before_train(self, runner: Runner) -> None:
        """Delete the results of steps that this run repeats."""
        directory = Path(runner.work_dir, work_dir.VALIDATION_DIRECTORY)
        work_dir.remove_results_after(directory, runner.iter)

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        """Post and store the scores."""
        scores = self._post_scores(runner, runner.val_loop, metrics or {})
        if scores and is_main_process():
            work_dir.write_validation_result(Path(runner.work_dir), runner.iter, scores)

    def after_test_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        """Post the scores."""
        self._post_scores(runner, runner.test_loop, metrics or {})

    def _post_scores(self, runner: Runner, loop: Any, metrics: Mapping[str, Any]) -> Scores:
        values = {key: to_serializable(value) for key, value in metrics.items()}
        scores = Scores({key: x for key, x in values.items() if isinstance(x, int | float)})
        # MMagic's loops have several evaluators, and MMEngine's have one.
        evaluators = getattr(loop, 'evaluators', None) or [loop.evaluator]
        dataloaders = getattr(loop, 'dataloaders', None) or [loop.dataloader]
        for evaluator, dataloader in zip(evaluators, dataloaders, strict=True):
            for metric in evaluator.metrics or []:
                if record := _build_record(metric, dataloader.dataset, scores):
                    scores.conditions.append(record)
        for record in scores.conditions:
            if record not in self._logged_records:
                self._logged_records.append(record)
                runner.logger.info(format_conditions(record))
        for prefix in dict.fromkeys(record['prefix'] for record in scores.conditions):
            for line in format_class_table(scores, prefix):
                runner.logger.info(line)
        runner.message_hub.update_info(_INFO_KEY, scores, resumed=False)
        return scores


def get_latest_scores(runner: Runner) -> Scores:
    """Return the result of the runner's latest validation or test."""
    return runner.message_hub.get_info(_INFO_KEY, Scores())


def omit_class_values(runner: Runner, metrics: Mapping[str, float]) -> dict[str, float]:
    """Return ``metrics`` without the keys that end with a class name, which MLflow may reject."""
    scores = get_latest_scores(runner)
    return {key: value for key, value in metrics.items() if not scores.is_per_class(key)}


def _build_record(metric: BaseMetric, dataset: AnyDataset, scores: Scores) -> dict[str, Any] | None:
    """Return a metric's record of ``Scores.conditions``, or None if it has no values."""
    start = f'{metric.prefix}/' if metric.prefix else ''
    if not (names := [key.removeprefix(start) for key in scores if key.startswith(start)]):
        return None
    if isinstance(metric, SampleMetric):
        conditions = describe_real_data(dataset, get_generated_classes(metric.model))
        conditions |= metric.get_conditions()
    else:
        options = _UPSTREAM_CONDITIONS.keys() & vars(metric).keys()
        conditions = describe_real_data(dataset)
        conditions |= {_UPSTREAM_CONDITIONS[x]: getattr(metric, x) for x in sorted(options)}
    class_names = [cls.__name__ for cls in type(metric).__mro__]
    upstream: Any = next(filter(None, map(_UPSTREAM_DIRECTIONS.get, class_names)), {})
    directions = getattr(metric, 'higher_is_better', upstream)
    if isinstance(directions, bool):
        directions = dict.fromkeys(names, directions)
    directions = {name: directions[name] for name in names if name in directions}
    return {'prefix': metric.prefix or '', **conditions, 'higher_is_better': directions}
