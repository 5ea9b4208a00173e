"""Read class labels from StyleGAN's ``dataset.json``."""

import json
import re

from mmgdpp.datasets.directory_labels import NoLabelsError, check_spellings, find_common_directory
from mmgdpp.datasets.image_listing import normalize_name
from mmgdpp.datasets.storage import Storage, normalize_path
from mmgdpp.errors import InputError

_METADATA_FILE = 'dataset.json'


def find_metadata_labels(storage: Storage, names: list[str], splits: list[str]) -> list:
    """Return the labels in the innermost enclosing ``dataset.json``, or in those of the splits."""
    parts = find_common_directory(names).split('/')
    enclosing = ['/'.join([*parts[:depth], '']) for depth in reversed(range(len(parts)))]
    for directories in (*([directory] for directory in enclosing), splits):
        tables = {directory: _read_metadata(storage, directory) for directory in directories}
        if any(table is not None for table in tables.values()):
            break
    else:
        return []
    labels = []
    for name in names:
        directory = next((directory for directory in tables if name.startswith(directory)), '')
        relative_name = name.removeprefix(directory)
        if (label := (tables.get(directory) or {}).get(normalize_name(relative_name))) is None:
            path = storage.get_path(directory + _METADATA_FILE)
            raise NoLabelsError(f'{path} has no label for {relative_name}. Add one.')
        labels.append(label)
    if all(isinstance(label, int) for label in labels):
        return labels
    class_names = list(map(str, labels))
    check_spellings(storage, class_names)
    return class_names


def _read_metadata(storage: Storage, directory: str) -> dict[str, int | str] | None:
    """Return the label of each file that a directory's ``dataset.json`` lists, if it has one."""
    path = storage.get_path(directory + _METADATA_FILE)
    try:
        with storage.open_file(directory + _METADATA_FILE) as file:
            metadata = json.load(file)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f'Cannot read {path} as UTF-8 JSON: {error}. Fix or remove it.') from None
    if not isinstance(metadata, dict) or 'labels' not in metadata:
        return None
    entries = metadata['labels'] or []
    label_by_name: dict[str, int | str] = {}
    for entry in list(entries.items()) if isinstance(entries, dict) else _as_list(entries):
        match entry:
            case [str(name), value] if (label := _parse_label(value)) is not None:
                if label_by_name.setdefault(normalize_name(normalize_path(name)), label) != label:
                    raise NoLabelsError(f'{path} has two labels for {name}. Remove one.')
            case _:
                raise NoLabelsError(
                    f'The labels in {path} must be [file name, class] pairs, with an integer or a '
                    f'name as the class, got {json.dumps(entry)[:100]}.'
                )
    return label_by_name


def _as_list(value: object) -> list:
    return value if isinstance(value, list) else [value]


def _parse_label(value: object) -> int | str | None:
    """Return a class index or name. Scripts and spreadsheets also write 3 as 3.0 or "3"."""
    if isinstance(value, str):
        value = normalize_name(value.strip())
        if re.search(r'[\x00-\x1f]', value):
            return None
        return int(value) if re.fullmatch(r'-?[0-9]{1,18}', value) else value or None
    return int(value) if isinstance(value, int | float) and value % 1 == 0 else None
