"""Checks that keep a command's outputs from destroying other files."""

from collections.abc import Iterable
from pathlib import Path

from mmgdpp.errors import InputError
from mmgdpp.utils.file_signatures import has_signature, is_checkpoint


def check_output_file(
    path: str | Path,
    inputs: Iterable[str | Path] = (),
    overwrite: bool = False,
    parameter: str = 'out',
) -> Path:
    """Check that a command may write a file: it is new, empty, or an earlier output of mmgdpp.

    Args:
        path: The output file.
        inputs: The files and directories that the command reads.
        overwrite: Also replace any other file, except a checkpoint or an input.
        parameter: The name of the parameter that holds ``path``, for the error message.

    Returns:
        ``path``, with ``~`` expanded.

    Raises:
        InputError: If writing would modify an input, or destroy a file that must be kept.
    """
    check_output_path(path, inputs, parameter)
    file = Path(path).expanduser()
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return file
    if not file.is_file():
        raise InputError(f'`{parameter}` {path} is not a regular file. Choose another path.')
    if is_checkpoint(file):
        raise InputError(
            f'`{parameter}` {path} is a checkpoint, which is never replaced. Choose another path.'
        )
    if not (overwrite or has_signature(file)):
        raise InputError(
            f'`{parameter}` {path} exists and is not marked as an output of mmgdpp. Choose '
            'another path, or set `overwrite` to replace it.'
        )
    return file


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
