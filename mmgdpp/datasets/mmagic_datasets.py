"""Access to the files behind MMagic's own datasets."""

from typing import Any, Protocol

from mmgdpp.errors import InputError


class MMagicDataset(Protocol):
    """A map-style dataset whose items are the output of MMagic's ``PackInputs``."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> dict[str, Any]: ...


def get_sample_info(dataset: MMagicDataset, index: int) -> dict[str, Any]:
    """Return the input of a sample's pipeline, or an empty dict if the dataset has none."""
    data_list = getattr(dataset, 'data_list', None)
    if data_list and isinstance(data_list[index], str):  # GrowScaleImgDataset stores bare paths.
        return {'gt_path': data_list[index]}
    return dataset.get_data_info(index) if hasattr(dataset, 'get_data_info') else {}


def get_sample_paths(dataset: MMagicDataset, index: int) -> list[str]:
    """Return the paths of the files that a sample's pipeline loads."""
    info = get_sample_info(dataset, index)
    return [path for key, path in info.items() if key.endswith('_path') and isinstance(path, str)]


def load_item(dataset: MMagicDataset, index: int) -> dict[str, Any]:
    """Return ``dataset[index]``.

    Raises:
        InputError: The pipeline failed because an image file is missing or corrupt. Any other
            failure of the pipeline propagates unchanged.
    """
    try:
        return dataset[index]
    except MemoryError:
        raise
    except Exception:
        for path in get_sample_paths(dataset, index):
            if cause := _find_decoding_error(path):
                raise InputError(
                    f'Cannot read the image {path}: {cause}. '
                    'Save it again or remove it from the dataset.'
                ) from None
        raise


def read_file(path: str) -> bytes:
    """Read a file as MMagic's pipelines do, from any storage backend."""
    from mmengine import fileio

    return fileio.get(path)


def _find_decoding_error(path: str) -> str | None:
    import mmcv

    try:
        content = read_file(path)
    except OSError as error:
        return error.strerror or str(error)
    if not content:
        return 'the file is empty'
    if mmcv.imfrombytes(content, backend='cv2') is None:
        return 'the file is corrupt, or OpenCV does not support its format'
    return None
