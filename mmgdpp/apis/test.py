"""Evaluate a checkpoint with a config's test metrics."""

from pathlib import Path
from tempfile import TemporaryDirectory

from mmengine import Config
from mmengine.dist import is_main_process

from mmgdpp.apis.launch import copy_config_with_launcher
from mmgdpp.apis.stored_config import apply_stored_model
from mmgdpp.datasets import share_dataset_resources
from mmgdpp.engine import GenerativeRunner
from mmgdpp.engine.hooks.score_hook import get_latest_scores
from mmgdpp.engine.run_identity import list_dataset_roots
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint
from mmgdpp.utils.fileio import write_json
from mmgdpp.utils.local_paths import find_dataset_roots
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.outputs import check_output_file, check_output_path
from mmgdpp.utils.scores import Scores
from mmgdpp.utils.work_dir import write_test_result

_TRAINING_KEYS = (
    'optim_wrapper',
    'param_scheduler',
    'train_cfg',
    'train_dataloader',
    'val_cfg',
    'val_dataloader',
    'val_evaluator',
)


@share_dataset_resources()
def evaluate(
    cfg: Config,
    checkpoint: str | Path,
    out: str | Path | None = None,
    work_dir: str | Path | None = None,
    launcher: str | None = None,
    overwrite: bool = False,
) -> Scores:
    """Compute the config's test metrics for a checkpoint.

    If the checkpoint is in a work directory, the values are also recorded there for the report.

    Args:
        cfg: Gives the test data and metrics. The model and image size are the checkpoint's own,
            unless it stores no config.
        checkpoint: A checkpoint file or URL.
        out: A JSON file for the values.
        work_dir: The directory for the log. By default no log is kept.
        launcher: As for ``train``.
        overwrite: Let ``out`` replace a file that mmgdpp did not write.

    Returns:
        The metric values by key, and their conditions.

    Raises:
        InputError: If the config has no test metrics or does not fit the checkpoint, or if an
            output would overwrite an input.
    """
    if not all(cfg.get(f'test_{part}') for part in ('cfg', 'dataloader', 'evaluator')):
        raise InputError(
            'Testing needs test_cfg, test_dataloader and test_evaluator in the config.'
        )
    contents = read_checkpoint(checkpoint)
    cfg = apply_stored_model(copy_config_with_launcher(cfg, launcher), contents, checkpoint)
    inputs = [checkpoint, *list_dataset_roots(cfg)]
    for path in filter(None, (out, work_dir)):
        inputs += find_dataset_roots(contents.get('dataset', {}), path)
    if out is not None:
        out = check_output_file(out, filter(None, [*inputs, cfg.filename]), overwrite)
    if work_dir is not None:
        check_output_path(work_dir, inputs, 'work_dir')

    cfg.update(dict.fromkeys(_TRAINING_KEYS), load_from=str(checkpoint), resume=False)
    with TemporaryDirectory() as temporary_directory:
        cfg.work_dir = str(work_dir or temporary_directory)
        runner = GenerativeRunner.from_resolved_config(cfg)
        runner.test()
    scores = get_latest_scores(runner)  # MMagic's test loop returns nothing.
    if is_main_process():
        if out is not None:
            write_json(Path(out), scores.to_json())
        write_test_result(Path(checkpoint), get_nested(contents, 'meta.iter', 0), scores)
    return scores
