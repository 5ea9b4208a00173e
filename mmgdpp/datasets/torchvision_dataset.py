"""The base class of datasets that torchvision reads in their published layout."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from mmgdpp.datasets.array_dataset import ArrayDataset
from mmgdpp.datasets.base import require_data_root
from mmgdpp.errors import InputError

_Source = TypeVar('_Source')


class TorchvisionDataset(ArrayDataset):
    """A dataset whose files match ``layout`` under ``data_root``. Nothing is downloaded.

    ``data_root`` may also be any directory that ``layout`` names.
    """

    layout: ClassVar[str]

    @classmethod
    def get_roots(cls, cfg: Mapping[str, Any]) -> list[Path]:
        directory = Path(cls.layout).parent
        return [cls._find_layout_base(root) / directory for root in super().get_roots(cfg)]

    @classmethod
    def _find_layout_base(cls, root: Path) -> Path:
        directories = Path(cls.layout).parent.parts
        if not (root / directories[0]).is_dir():
            for depth in range(len(directories), 0, -1):
                if root.resolve().parts[-depth:] == directories[:depth]:
                    return root.resolve().parents[depth - 1]
        return root

    def _load_source(self, reader: Callable[[str], _Source], data_root: str | None) -> _Source:
        description = f'the directory that contains {self.layout}'
        self.root = self._find_layout_base(require_data_root(data_root, description))
        try:
            return reader(str(self.root))
        except (RuntimeError, OSError) as error:
            raise InputError(
                f'Cannot read {self.root / self.layout}: it is missing or corrupt. '
                f'Set `data` to {description}; docs/data.md lists its source.'
            ) from error
