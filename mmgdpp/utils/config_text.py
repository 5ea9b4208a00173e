"""Write plain data as the Python source of a config file.

MMEngine's ``Config.dump`` runs yapf, which takes longer than a short training run.
"""

import math
from collections.abc import Mapping
from keyword import iskeyword

_MAX_LINE_LENGTH = 100


def format_config(config: Mapping[str, object]) -> str:
    """Return one assignment for each top-level key, in alphabetical order."""
    return ''.join(_format_item(f'{key} = ', config[key], '') + '\n' for key in sorted(config))


def _is_argument_name(key: object) -> bool:
    return isinstance(key, str) and key.isascii() and key.isidentifier() and not iskeyword(key)


def _format_item(prefix: str, value: object, indent: str) -> str:
    """Format a value on one line if it fits, and otherwise with one line for each element."""
    if isinstance(value, Mapping):
        has_names = all(map(_is_argument_name, value))
        opening, closing = ('dict(', ')') if has_names else ('{', '}')
        elements = [(f'{k}=' if has_names else f'{k!r}: ', item) for k, item in value.items()]
    elif isinstance(value, list | tuple):
        opening, closing = ('[', ']') if isinstance(value, list) else ('(', ')')
        elements = [('', item) for item in value]
    else:
        is_non_finite = isinstance(value, float) and not math.isfinite(value)
        return prefix + (f"float('{value}')" if is_non_finite else repr(value))
    texts = [_format_item(label, item, indent + '    ') for label, item in elements]
    trailing_comma = ',' if isinstance(value, tuple) and len(value) == 1 else ''
    line = f'{prefix}{opening}{", ".join(texts)}{trailing_comma}{closing}'
    if '\n' not in line and len(indent + line) < _MAX_LINE_LENGTH:
        return line
    body = ''.join(f'{indent}    {text},\n' for text in texts)
    return f'{prefix}{opening}\n{body}{indent}{closing}'
