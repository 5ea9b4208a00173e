"""List the images in a directory or archive, and reject images that would be skipped."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress

from mmgdpp.datasets.image_io import SUFFIXES, is_image_file
from mmgdpp.datasets.storage import Storage
from mmgdpp.errors import InputError

UNSUPPORTED_SUFFIXES = frozenset(
    # Camera RAW.
    '.3fr .ari .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mef .mos .mrw .nef '
    '.nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f '
    # Editor documents and vector graphics.
    '.eps .kra .ora .psb .psd .svg .xcf '
    # Medical, scientific and high dynamic range formats.
    '.czi .dcm .dicom .dpx .exr .fit .fits .fts .hdr .lif .mha .nd2 .ndpi .nii .nrrd .pfm .svs '
    # Other raster formats.
    '.bpg .dds .flif .icns .ico .jls .jxl .jxr .pam .pcx .qoi .ras .sgi .tga .wdp .xbm .xpm'.split()
)
_INSPECTED_FILES_PER_SUFFIX = 16


def normalize_name(name: str) -> str:
    """Return the NFC form of a file name, which macOS and Linux store in different forms."""
    with suppress(UnicodeError):  # In an ASCII locale, Python escapes the bytes of a UTF-8 name.
        name = name.encode(errors='surrogateescape').decode()
    return unicodedata.normalize('NFC', name)


def find_images(
    storage: Storage, ignore_suffixes: Collection[str] = ()
) -> tuple[list[str], Counter[str]]:
    """List the images in ``storage``, in an order that depends only on their names.

    Args:
        storage: The directory or archive.
        ignore_suffixes: Lowercase suffixes of files to skip, with their leading dot.

    Returns:
        The relative paths of the images, and the number of skipped entries of each kind.

    Raises:
        InputError: There is no image, or an image has an unsupported format or suffix.
    """
    names: list[str] = []
    skipped: Counter[str] = Counter()
    names_by_skipped_suffix: dict[str, list[str]] = defaultdict(list)
    for name in storage.list_files(skipped):
        suffix = os.path.splitext(name)[1].lower()
        if suffix in SUFFIXES and suffix not in ignore_suffixes:
            names.append(name)
        else:
            skipped[suffix or 'without an extension'] += 1
            if suffix not in ignore_suffixes:
                names_by_skipped_suffix[suffix].append(name)
    _check_no_image_is_skipped(storage, names_by_skipped_suffix, ignore_suffixes)
    if not names:
        raise InputError(
            f'{storage.root} contains no images (skipped: {format_skipped(skipped)}). Set `data` '
            f'to a directory or a zip archive of {", ".join(sorted(SUFFIXES))} files.'
        )
    # The suffix is compared last, so that converting a file to another format keeps its index.
    names.sort(key=lambda name: '\0'.join(normalize_name(name).rsplit('.', 1)))
    return names, skipped


def format_skipped(skipped: Counter[str]) -> str:
    """Format the skipped entries that ``find_images`` counted."""
    return ', '.join(f'{count} {kind}' for kind, count in skipped.most_common(12)) or 'nothing'


def _check_no_image_is_skipped(
    storage: Storage, names_by_suffix: dict[str, list[str]], ignore_suffixes: Collection[str]
) -> None:
    problems = {}
    for suffix, names in sorted(names_by_suffix.items()):
        if suffix in UNSUPPORTED_SUFFIXES:
            problems[suffix] = (
                f'{len(names):,} {suffix} files, such as {min(names)}, are in an unsupported '
                'image format; convert them to PNG or JPEG.'
            )
        elif name := _find_image_by_content(storage, sorted(names)[:_INSPECTED_FILES_PER_SUFFIX]):
            problems[suffix] = f'{name} is an image without an image suffix; rename such files.'
    if problems:
        raise InputError(
            f'Not every image in {storage.root} can be read. {" ".join(problems.values())} To '
            f'skip them, set ignore_suffixes={sorted({*ignore_suffixes, *problems})} in the '
            'dataset config of each data loader, or pass those suffixes to the --ignore-suffixes '
            'option of mmgdpp eval.'
        )


def _find_image_by_content(storage: Storage, names: list[str]) -> str | None:
    for name in names:
        with suppress(OSError):
            if storage.get_file_size(name):  # Opening a named pipe would block.
                with storage.open_file(name) as file:
                    if is_image_file(file):
                        return name
    return None
