"""Checks that keep a command's outputs apart from checkpoints and datasets."""

import json
from collections.abc import Iterable
from pathlib import Path

from mmgdpp.errors import InputError

_MAX_METRICS_FILE_BYTES = 2**20


def check_output_path(
    path: str | Path, inputs: Iterable[str | Path] = (), parameter: str = 'out'
) -> None:
    """Check that writing to ``path`` cannot modify an input. Symbolic links are followed.

    Args:
        path: The output file or directory.
        inputs: The files and directories that the command reads.
        parameter: The name of the parameter that holds ``path``, for the error message.

    Raises:
        InputError: If ``path`` is one of ``inputs`` or lies inside one.
    """
    output_path = Path(path).expanduser().absolute()
    # A link inside a dataset belongs to the dataset, wherever it points.
    lexical_paths = () if '..' in output_path.parts else (output_path, *output_path.parents)
    resolved_path = output_path.resolve()
    candidates = [p for p in {*lexical_paths, resolved_path, *resolved_path.parents} if p.exists()]
    for input_path in filter(Path.exists, (Path(p).expanduser() for p in inputs)):
        if any(map(input_path.samefile, candidates)):
            action = 'write into' if input_path.is_dir() else 'overwrite'
            raise InputError(
                f'`{parameter}` {path} would {action} the input {input_path}. '
                'Choose a path outside it.'
            )


def check_metrics_path(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Check that ``path`` is new or holds earlier metric values, and is outside ``inputs``.

    Raises:
        InputError: If writing metric values to ``path`` would destroy any other file.
    """
    check_output_path(path, inputs)
    if Path(path).exists() and not _is_metrics_file(Path(path)):
        raise InputError(
            f'`out` {path} exists and does not hold metric values. Choose a new .json file.'
        )


def _is_metrics_file(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > _MAX_METRICS_FILE_BYTES:
        return False
    try:
        contents = json.loads(path.read_bytes() or '{}')
    except ValueError:
        return False
    return isinstance(contents, dict) and all(isinstance(v, int | float) for v in contents.values())
