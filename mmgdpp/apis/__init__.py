"""The Python functions behind the commands."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)
