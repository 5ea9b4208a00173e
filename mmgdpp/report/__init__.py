"""Compare runs from their work directories, as tables and as one HTML page. Imports no torch."""

from .page import write_report

__all__ = ['write_report']
