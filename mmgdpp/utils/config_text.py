"""Write plain data as the Python source of a config file.

MMEngine's ``Config.dump`` does not round-trip infinity, keys that are Python keywords, or text in
double braces, which its loader replaces by environment variables.
"""

import math
import re
from collections.abc import Mapping
from pprint import PrettyPrinter
from typing import Any


class _SourcePrinter(PrettyPrinter):
    def format(self, value: Any, *args: Any) -> tuple[str, bool, bool]:
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')", True, False
        return super().format(value, *args)


def format_config(config: Mapping[str, object]) -> str:
    """Return one assignment for each top-level key, in alphabetical order."""
    text = ''
    for key in sorted(config):
        prefix = f'{key} = '
        source = _SourcePrinter(width=100 - len(prefix), sort_dicts=False).pformat(config[key])
        text += prefix + source.replace('\n', '\n' + ' ' * len(prefix)) + '\n'
    return re.sub(r'\{(?=\{)', r'\\x7b', text)  # Only a string can contain two opening braces.
