"""What defines a run, and whether a config may continue the run that a checkpoint stores."""

from pathlib import Path

from mmagic.registry import HOOKS
from mmengine import Config
from mmengine.hooks import CheckpointHook

from mmgdpp.datasets import compare_fingerprint
from mmgdpp.datasets.base import AnyDataset, list_class_names
from mmgdpp.datasets.fingerprint import Fingerprint
from mmgdpp.datasets.roots import get_dataset_roots
from mmgdpp.engine.config.changes import find_changed_settings, upgrade_stored_config
from mmgdpp.engine.config.resolution import iter_dataset_configs
from mmgdpp.engine.resume_plan import ResumePlan
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint, to_serializable
from mmgdpp.utils.components import has_subclass_type
from mmgdpp.utils.local_paths import restore_paths
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.outputs import check_output_path
from mmgdpp.utils.run_settings import describe_change, has_prefix
from mmgdpp.utils.work_dir import (
    FINAL_NAME,
    PERIODIC_TEMPLATE,
    check_no_checkpoints,
    get_checkpoint_directory,
    list_periodic_checkpoints,
)

# Keys that describe one launch. They are neither stored nor compared.
_LAUNCH_KEYS = ('launcher', 'resume')
# Keys whose change has no effect on a resumed run.
_UNCOMPARED_KEYS = ('load_from', 'randomness')
# Keys that determine what the stored weights and labels mean, so a resumed run cannot change them.
_FIXED_MODEL_KEYS = (
    'data_preprocessor.mean',
    'data_preprocessor.output_channel_order',
    'data_preprocessor.std',
    'discriminator',
    'ema_config.type',
    'encoder',
    'generated_classes',
    'generator',
    'head.num_features',
    'layer',
    'noise_size',
    'num_classes',
    'type',
)
# Keys that select the samples of a dataset which reads no files of the user's.
_FIXED_DATASET_KEYS = ('name', 'scenes', 'split', 'train')


def get_stored_config(cfg: Config) -> dict:
    """Return ``cfg`` as plain data, without the state of the current launch."""
    return to_serializable({k: v for k, v in cfg.to_dict().items() if k not in _LAUNCH_KEYS})


def list_dataset_roots(cfg: Config) -> list[Path]:
    """Return the absolute path of each directory and archive that the config's datasets read."""
    roots = (root for dataset in iter_dataset_configs(cfg) for root in get_dataset_roots(dataset))
    return sorted({root.absolute() for root in roots})


def check_work_dir(cfg: Config) -> None:
    """Check that training a resolved config overwrites no other run and writes to no dataset.

    Raises:
        InputError: If it would.
    """
    checkpoint_directory, _ = _locate_checkpoints(cfg)
    for directory in (Path(cfg.work_dir), checkpoint_directory):
        check_output_path(directory, list_dataset_roots(cfg), 'work_dir')
        if not cfg.get('resume'):
            check_no_checkpoints(directory)


def find_latest_checkpoint(cfg: Config) -> tuple[Path, dict] | None:
    """Return the path and contents of the run's checkpoint with the highest step, if any."""
    directory, template = _locate_checkpoints(cfg)
    paths = [*list_periodic_checkpoints(directory, template)[-1:], *directory.glob(FINAL_NAME)]
    candidates = [(path, read_checkpoint(path)) for path in paths]
    return max(candidates, key=lambda pair: get_nested(pair[1], 'meta.iter', 0), default=None)


def plan_resume(cfg: Config, path: Path, checkpoint: dict, dataset: AnyDataset) -> ResumePlan:
    """Compare a resolved config and its dataset with the run that a checkpoint stores.

    Args:
        cfg: The resolved config of the new launch.
        path: The checkpoint's file.
        checkpoint: Its contents.
        dataset: The training dataset of ``cfg``.

    Raises:
        InputError: If the checkpoint has no training state, or a difference cannot be applied.
    """
    if 'optimizer' not in checkpoint or 'format_version' not in checkpoint:
        raise InputError(
            f"{path} has none of mmgdpp's training state, so it cannot be resumed. To start from "
            'its weights, set load_from to it and choose a new `work_dir`.'
        )
    stored_config = upgrade_stored_config(restore_paths(checkpoint['config'], cfg.to_dict()))
    remedy = 'To start a new run from its weights, set load_from to it and choose a new `work_dir`.'
    try:
        dataset_changes = _compare_dataset(stored_config, checkpoint.get('dataset'), dataset)
    except InputError as error:
        raise InputError(f'Cannot resume {path}: {error} {remedy}') from None
    changed_values = {
        key: values
        for key, values in find_changed_settings(stored_config, get_stored_config(cfg)).items()
        if not has_prefix(key, _UNCOMPARED_KEYS)
    }
    for key, (stored, new) in changed_values.items():
        if _is_fixed(key):
            raise InputError(
                f'{path} does not fit this config: {describe_change(key, stored, new)}. '
                f'Resume with the config in {cfg.work_dir}. {remedy}'
            )
    return ResumePlan(path, checkpoint, changed_values, dataset_changes)


def _locate_checkpoints(cfg: Config) -> tuple[Path, str]:
    """Return the directory and the file name template of a resolved config's checkpoints."""
    for hook in (*cfg.default_hooks.values(), *(cfg.get('custom_hooks') or ())):
        if has_subclass_type(hook, HOOKS, CheckpointHook):
            directory = get_checkpoint_directory(cfg.work_dir, hook.get('out_dir'))
            return directory, hook.get('filename_tmpl') or PERIODIC_TEMPLATE
    return Path(cfg.work_dir), PERIODIC_TEMPLATE


def _is_fixed(key: str) -> bool:
    if key.startswith('optim_wrapper.'):
        return key.endswith(('optimizer.type', 'constructor', 'amsgrad')) or 'paramwise_cfg' in key
    return has_prefix(key, _FIXED_MODEL_KEYS, 'model.') or has_prefix(
        key, _FIXED_DATASET_KEYS, 'train_dataloader.dataset.'
    )


def _compare_dataset(
    stored_config: dict, fingerprint: Fingerprint | None, dataset: AnyDataset
) -> list[str]:
    names = list(map(str, list_class_names(dataset)))
    if fingerprint is None:  # Release 0.3 stored only the model's names, which may be aliases.
        changes, stored_names = [], get_nested(stored_config, 'model.class_names') or []
        has_new_labels = any(n in names and names.index(n) != i for i, n in enumerate(stored_names))
    else:
        changes, stored_names = (
            compare_fingerprint(fingerprint, dataset),
            fingerprint['class_names'],
        )
        has_new_labels = list(stored_names) != names
    if has_new_labels and get_nested(stored_config, 'model.num_classes'):
        raise InputError(
            f'the dataset has the classes {names[:20]}, but the run used '
            f'{list(stored_names)[:20]}. Restore the names of the class directories.'
        )
    return changes
