"""Locate and describe the configs that come with the package, without importing torch."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIG_ROOT = (_PACKAGE if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent) / 'configs'


def read_config_summaries() -> dict[str, str]:
    """Return the first comment line of each trainable config, by its ``mmgdpp::`` name."""
    summaries = {}
    for path in sorted(CONFIG_ROOT.rglob('*.py'), key=lambda path: (path.parent, path.name)):
        name = path.relative_to(CONFIG_ROOT).as_posix()
        if not name.startswith('_base_/'):
            first_line = path.read_text('utf-8').partition('\n')[0]
            summaries[f'mmgdpp::{name}'] = first_line[2:] if first_line.startswith('# ') else ''
    return summaries
