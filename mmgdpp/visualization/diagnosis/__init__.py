"""The HTML page of ``mmgdpp eval --report``."""

from .page import write_diagnosis
from .panels import Subject

__all__ = ['Subject', 'write_diagnosis']
