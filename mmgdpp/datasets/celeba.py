"""CelebA's aligned faces in their published layout."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from mmgdpp.core.constraints import NonNegativeFloat
from mmgdpp.datasets.base import require_data_root
from mmgdpp.datasets.image_folder import ImageFolder
from mmgdpp.datasets.image_io import FixedCrop
from mmgdpp.errors import InputError

_CROPS = {'center': None, 'pggan': FixedCrop(box=(25, 57, 153, 185), image_size=(178, 218))}


class CelebAImages(ImageFolder):
    """CelebA's aligned 178x218 faces.

    Args:
        data_root: ``img_align_celeba``, its zip archive, or a directory that contains either.
        size: The image side in pixels.
        cache_gb: The limit on decoded images in memory, in GiB.
        crop: ``'center'`` for the 178x178 center square, or ``'pggan'`` for the 128x128 square
            centered at (89, 121) that Karras et al. use.
        ignore_suffixes: Suffixes of files to skip.
    """

    def __init__(
        self,
        data_root: str | None = None,
        size: int = 64,
        cache_gb: NonNegativeFloat = 4,
        crop: Literal['center', 'pggan'] = 'center',
        ignore_suffixes: Sequence[str] = (),
    ) -> None:
        if crop not in tuple(_CROPS):
            raise InputError(f"crop must be 'center' or 'pggan', got {crop!r}.")
        self._crop = _CROPS[crop]
        root = require_data_root(data_root, "CelebA's img_align_celeba directory")
        super().__init__(_find_images_root(root), size, 3, cache_gb, None, ignore_suffixes)

    @classmethod
    def get_roots(cls, cfg: Mapping[str, Any]) -> list[Path]:
        return [_find_images_root(root) for root in super().get_roots(cfg)]


def _find_images_root(root: Path) -> Path:
    names = ('img_align_celeba', 'img_align_celeba.zip')
    candidates = (parent / name for name in names for parent in (root / 'celeba', root))
    return next(filter(Path.exists, candidates), root)
