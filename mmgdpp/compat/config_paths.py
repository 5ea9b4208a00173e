"""Resolve ``mmgdpp::`` and ``mmagic::`` in a config's ``_base_``.

MMEngine knows a fixed list of packages that lacks mmgdpp, rejects a hyphen in the
directory (``mmagic::wgan-gp/…``), and rescans every installed package for each base.
"""

from pathlib import Path

import mmagic
from mmengine import Config

from mmgdpp.utils.shipped_configs import CONFIG_ROOT

CONFIG_ROOTS = {
    'mmgdpp': CONFIG_ROOT,
    'mmagic': Path(mmagic.__file__).parent / '.mim' / 'configs',
}


def find_packaged_config(reference: str) -> Path | None:
    """Return the file that ``mmgdpp::path`` or ``mmagic::path`` names; None for other references.

    Raises:
        FileNotFoundError: If the package has no such config.
    """
    package, separator, name = reference.partition('::')
    if not separator or package not in CONFIG_ROOTS:
        return None
    path = CONFIG_ROOTS[package] / name
    if not path.is_file():
        directory = path.parent if path.parent.is_dir() else CONFIG_ROOTS[package]
        choices = ', '.join(sorted(p.name for p in directory.iterdir() if p.name[0] != '_'))
        raise FileNotFoundError(f'No config {reference}. {directory} contains: {choices}')
    return path


def install() -> None:
    """Wrap ``Config._get_cfg_path`` to try ``find_packaged_config`` first."""
    resolve = Config._get_cfg_path

    def resolve_packaged_first(reference: str, parent: str) -> tuple[str, str | None]:
        path = find_packaged_config(reference)
        return resolve(reference, parent) if path is None else (str(path), 'mmagic')

    Config._get_cfg_path = staticmethod(resolve_packaged_first)
