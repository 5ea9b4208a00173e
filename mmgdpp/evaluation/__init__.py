"""Metric formulas, feature extractors and the registered metrics."""
