"""The files of a work directory, and the lock that keeps it to one run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mmgdpp.errors import InputError
from mmgdpp.utils.fileio import write_atomically, write_json
from mmgdpp.utils.scores import Scores

FINAL_NAME = 'final.pth'
PERIODIC_TEMPLATE = 'iter_{}.pth'
RUN_INFO_NAME = 'run.json'
VALIDATION_DIRECTORY = 'val_results'
_FORMAT_VERSION = 1
_RUN_INFO_PATTERN = re.compile(rb'\s*$|\{\s*"format_version":')
_CONFIG_HEADER = b'# The resolved config of this run. Training overwrites this file.\n'


def get_checkpoint_directory(work_dir: str | Path, out_dir: str | Path | None) -> Path:
    """Return the directory of the checkpoints, given the checkpoint hook's ``out_dir`` option."""
    return Path(out_dir, Path(work_dir).absolute().name) if out_dir else Path(work_dir)


def list_periodic_checkpoints(directory: Path, template: str = PERIODIC_TEMPLATE) -> list[Path]:
    """Return the files in ``directory`` that match ``template``, in ascending order of step."""
    pattern = re.compile(r'(\d+)'.join(map(re.escape, re.split(r'\{.*?\}', template))))
    paths = {int(m[1]): path for path in directory.glob('*') if (m := pattern.fullmatch(path.name))}
    return [paths[step] for step in sorted(paths)]


def check_no_checkpoints(directory: Path) -> None:
    """Raise ``InputError`` if a new run would write beside an earlier run's checkpoints."""
    if checkpoint_path := min(directory.glob('*.pth'), default=None):
        raise InputError(
            f'{directory} holds checkpoints of an earlier run ({checkpoint_path.name}). '
            'Set `resume` to continue it, or choose another `work_dir`.'
        )


@contextmanager
def lock_work_dir(work_dir: Path) -> Iterator[None]:
    """Lock ``work_dir`` until the block or the process ends, and remove incomplete files.

    Raises:
        InputError: If another run holds the lock, or the run would replace a user's file.
    """
    info_path = work_dir / RUN_INFO_NAME
    if info_path.is_file() and not _RUN_INFO_PATTERN.match(info_path.read_bytes()):
        raise InputError(f'{info_path} is not a file of mmgdpp. Choose another `work_dir`.')
    work_dir.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work_dir / '.lock')
    try:
        with suppress(NotImplementedError):  # Some cluster file systems have no locks.
            lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f'Another run is training in {work_dir}. Stop it, or choose another `work_dir`.'
        ) from None
    try:
        for path in work_dir.glob('.*.[0-9]*.partial'):
            path.unlink()
        yield
    finally:
        lock.release()


def write_resolved_config(work_dir: Path, text: str, source_filename: str | None) -> None:
    """Write the run's config under the name of its source file, never over a user's file."""
    path = work_dir / Path(source_filename or 'config.py').with_suffix('.py').name
    while path.exists() and not path.read_bytes().startswith(_CONFIG_HEADER):
        path = path.with_stem(f'{path.stem}_resolved')
    with write_atomically(path) as file:
        file.write(_CONFIG_HEADER + text.encode())


def write_run_info(
    work_dir: Path, config: Mapping, seed: int, max_iters: int, data_digest: str | None = None
) -> None:
    """Write ``run.json``, which describes the run to the report."""
    info = {'config': config, 'seed': seed, 'max_iters': max_iters, 'data_digest': data_digest}
    write_json(work_dir / RUN_INFO_NAME, {'format_version': _FORMAT_VERSION, **info})


def remove_results_after(directory: Path, step: int) -> None:
    """Delete the files ``iter_N*`` of steps later than ``step``, which a resumed run repeats."""
    for path in directory.glob('iter_[0-9]*'):
        number = path.stem.split('_')[1]
        if number.isdecimal() and int(number) > step:
            path.unlink()


def write_validation_result(work_dir: Path, step: int, scores: Scores) -> None:
    """Record the metric values of a validation, with their conditions."""
    result = {'format_version': _FORMAT_VERSION, 'step': step, **scores.to_record()}
    write_json(work_dir / VALIDATION_DIRECTORY / f'iter_{step}.json', result)


def write_test_result(checkpoint_path: Path, step: int, scores: Scores) -> None:
    """Record a checkpoint's test metrics for the report, if it is in a writable work directory."""
    work_dir = checkpoint_path.parent
    if (work_dir / RUN_INFO_NAME).is_file():
        result = {'step': step, 'checkpoint': checkpoint_path.name, **scores.to_record()}
        with suppress(OSError):
            path = work_dir / 'test_results' / f'{checkpoint_path.stem}.json'
            write_json(path, {'format_version': _FORMAT_VERSION, **result})
