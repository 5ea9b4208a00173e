"""Recognize checkpoints, and the files that mmgdpp's commands wrote, by their contents."""

import json
import re
import zipfile
from pathlib import Path

SIGNATURE = 'mmgdpp'
NPY_SIGNATURE = f'# {SIGNATURE}'.encode()  # A comment in the header, which is a Python literal.
IMAGE_SIGNATURE_FIELDS = {'.png': 'Software', '.gif': 'comment', '.webp': 'xmp'}

_PAGE_SIGNATURE = re.compile(rb'<meta name="generator" content="mmgdpp|<title>mmgdpp report<')
_CHECKPOINT_SUFFIXES = ('.ckpt', '.pt', '.pth')
_HEADER_BYTES = 4096
_MAX_SCORE_FILE_BYTES = 2**24


def is_checkpoint(path: Path) -> bool:
    """Return whether a file has a checkpoint's suffix, or is an archive of ``torch.save``."""
    if path.suffix.lower() in _CHECKPOINT_SUFFIXES:
        return True
    try:
        return _has_archive_entry(path, 'data.pkl')
    except zipfile.BadZipFile:
        return False


def has_signature(path: Path) -> bool:
    """Return whether a file is the output of a command, in the format that its suffix names."""
    try:
        return _check_signature(path, path.suffix.lower())
    except Exception:  # Each format's reader raises its own exception types for other contents.
        return False


def _check_signature(path: Path, suffix: str) -> bool:
    match suffix:
        case '.png' | '.gif' | '.webp':
            from PIL import Image

            with Image.open(path) as image:
                value = image.info.get(IMAGE_SIGNATURE_FIELDS[suffix])
            return value in (SIGNATURE, SIGNATURE.encode())
        case '.npy':
            return NPY_SIGNATURE in _read_header(path).partition(b'}')[2].partition(b'\n')[0]
        case '.npz':
            with zipfile.ZipFile(path) as archive:
                return archive.comment == SIGNATURE.encode()
        case '.pt2':
            return _has_archive_entry(path, f'extra/{SIGNATURE}')
        case '.onnx':
            import onnx

            model = onnx.load(path, load_external_data=False)
            return any(entry.key == SIGNATURE for entry in model.metadata_props)
        case '.safetensors':
            import safetensors

            with safetensors.safe_open(path, 'numpy') as file:
                return SIGNATURE in file.metadata()
        case '.html' | '.htm':
            return bool(_PAGE_SIGNATURE.search(_read_header(path)))
    return path.stat().st_size <= _MAX_SCORE_FILE_BYTES and _is_score_file(path)


def _read_header(path: Path) -> bytes:
    with path.open('rb') as file:
        return file.read(_HEADER_BYTES)


def _has_archive_entry(path: Path, name: str) -> bool:
    """Return whether a zip archive has the entry ``name`` in its top-level directory."""
    with zipfile.ZipFile(path) as archive:
        return any(entry.partition('/')[2] == name for entry in archive.namelist())


def _is_score_file(path: Path) -> bool:
    keys = json.loads(path.read_bytes())
    return any(re.fullmatch('conditions/(.*/)?real_data', key) for key in keys)
