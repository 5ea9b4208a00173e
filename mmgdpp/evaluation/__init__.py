"""Metric formulas, feature extractors and the registered metrics."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)
